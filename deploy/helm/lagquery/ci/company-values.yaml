# No shared secret for callers: CI jobs and service accounts bring identity tokens.
image: registry.example.com/lagquery:0.2.0
secrets: [kafka-client]
settings:
  clusters:
    - name: prod
      properties_file: /etc/lagquery/secrets/kafka-client/client.properties
      prometheus: {url: "http://prometheus.monitoring:9090", labels: {cluster: prod}}
  auth:
    oidc:
      - issuer: https://token.actions.githubusercontent.com
        audience: lagquery
        rules:
          - {name: orders-ci, claims: {repository: acme/orders}, groups: ["orders-*"]}
      # Your cluster names its issuer in: kubectl get --raw /.well-known/openid-configuration
      # Where that is a public address, as with most hosted clusters, leave out the two files.
      - issuer: https://kubernetes.default.svc.cluster.local
        audience: lagquery
        ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
        token_file: /var/run/secrets/kubernetes.io/serviceaccount/token
        rules:
          - {name: orders-scaler, claims: {sub: "system:serviceaccount:shop:orders-scaler"}, groups: ["orders-*"]}
          - {name: monitoring, claims: {kubernetes.io: {namespace: monitoring}}}
  frame_origins: ["https://portal.example.com"]
  mcp: true
  shutdown_delay: 10s
env:
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring:4318"}
  - {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
  - {name: OTEL_TRACES_SAMPLER_ARG, value: "0.1"}
