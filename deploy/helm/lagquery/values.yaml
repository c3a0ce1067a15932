# Required. Build the Dockerfile, and push it to your own registry.
image: ""
imagePullSecrets: []

# The settings file, as docs/settings.md describes it. It needs clusters, and auth or anonymous.
# It is stored in a ConfigMap, so give secrets as *_file paths.
# ci/company-values.yaml has identity tokens, a portal's frame, MCP, Prometheus and tracing.
# The pod gets its service account's token only if a path here is in /var/run/secrets/kubernetes.io/serviceaccount.
settings: {}

# Names of existing Secrets. Each key becomes the file /etc/lagquery/secrets/NAME/KEY.
secrets: []

replicas: 2

# How long a stopping pod goes on serving before SIGTERM, while it is taken out of the Service's endpoints.
# It then serves for settings.shutdown_delay (5s) more, while /readyz fails. The grace period covers both.
drainSeconds: 5

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi

# An existing service account, for a cloud's workload identity.
serviceAccountName: ""
# Variables, as a container takes them. OTEL_EXPORTER_OTLP_ENDPOINT turns tracing on.
env: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
