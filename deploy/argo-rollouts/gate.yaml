# Passes once the group is caught up, and fails the rollout after 30 tries, about 9 minutes.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: kafka-caught-up
spec:
  args:
    - name: group
    - name: topics
    - name: min-members
      value: "1" # pass 0 for Flink, which has no members
    # With auth, add this and the header below:
    # - name: token
    #   valueFrom:
    #     secretKeyRef: {name: lagquery-token, key: token}
  metrics:
    - name: caught-up
      interval: 10s
      count: 30
      failureLimit: 29 # one less than count, so that only the last "not yet" aborts
      consecutiveSuccessLimit: 1
      successCondition: result.caughtUp == true
      provider:
        web:
          # Argo takes a 412 for an error and drops its body, so soft=true leaves the verdict to the condition.
          url: "http://lagquery.lagquery:8080/v1/gate?group={{args.group}}&topics={{args.topics}}&min_members={{args.min-members}}&wait=8s&soft=true"
          # With tls, in its place:
          # url: "https://lagquery.lagquery:8080/v1/gate?group={{args.group}}&topics={{args.topics}}&min_members={{args.min-members}}&wait=8s&soft=true"
          # With auth:
          # headers:
          #   - {key: Authorization, value: "Bearer {{args.token}}"}
          timeoutSeconds: 15
