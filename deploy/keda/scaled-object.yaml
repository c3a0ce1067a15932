# Scales a Deployment to the number of consumers that lagquery recommends.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: orders-service
spec:
  scaleTargetRef:
    name: orders-service
  minReplicaCount: 1
  maxReplicaCount: 24
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        # Add &consumer_rate=N if you know it, so that a group which has never had a backlog can shrink too.
        # Otherwise lagquery keeps the count of members, which includes a rolling deploy's extra pod.
        # To scale to zero, add &min=0, and name each topic with &topics=NAME.
        url: "http://lagquery.lagquery:8080/v1/consumers?group=orders-service&target=10m&utilization=0.7"
        valueLocation: consumers
        targetValue: "1" # the number of group members in one pod
        # With auth, apply identity-token.yaml, and add these two lines:
        # authMode: bearer
      # authenticationRef: {name: lagquery-token}
