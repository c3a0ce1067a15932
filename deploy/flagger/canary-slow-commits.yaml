# For a group that commits every 30 to 60 s: each check is long enough to see every member commit.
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
    interval: 3m # above the webhook's timeout
    iterations: 2
    threshold: 3
    webhooks:
      - name: kafka-caught-up
        type: rollout
        url: http://lagquery.lagquery:8080/hooks/flagger
        # With tls, in its place:
        # url: https://lagquery.lagquery:8080/hooks/flagger
        timeout: 140s # above wait
        metadata:
          group: orders-service
          topics: orders
          min_members: "1" # "0" for Flink, which has no members
          wait: 130s
          # With auth, a token for this group alone, since whoever can read the Canary sees it:
          # token: TOKEN
