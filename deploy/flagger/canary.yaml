# Promotes after 5 checks that find the group caught up, and rolls back after 10 that do not.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: orders-service
spec:
  provider: kubernetes
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: orders-service
  service:
    port: 8080
  analysis:
    interval: 30s # above the webhook's timeout
    iterations: 5
    threshold: 10
    webhooks:
      - name: kafka-caught-up
        type: rollout
        url: http://lagquery.lagquery:8080/hooks/flagger
        # With tls, in its place:
        # url: https://lagquery.lagquery:8080/hooks/flagger
        timeout: 15s # above wait
        metadata:
          group: orders-service
          topics: orders
          min_members: "1" # "0" for Flink, which has no members
          wait: 8s
          # With auth, a token for this group alone, since whoever can read the Canary sees it:
          # token: TOKEN
