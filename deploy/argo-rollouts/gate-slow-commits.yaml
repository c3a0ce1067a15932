# For a group that commits every 30 to 60 s: each of 4 tries is long enough to see every member commit.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: kafka-caught-up-slow-commits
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
      interval: 5s
      count: 4
      failureLimit: 3 # one less than count
      consecutiveSuccessLimit: 1
      successCondition: result.caughtUp == true
      provider:
        web:
          url: "http://lagquery.lagquery:8080/v1/gate?group={{args.group}}&topics={{args.topics}}&min_members={{args.min-members}}&wait=130s&soft=true"
          # With tls, in its place:
          # url: "https://lagquery.lagquery:8080/v1/gate?group={{args.group}}&topics={{args.topics}}&min_members={{args.min-members}}&wait=130s&soft=true"
          # With auth:
          # headers:
          #   - {key: Authorization, value: "Bearer {{args.token}}"}
          timeoutSeconds: 140 # above wait
