# Required. Build the Dockerfile, and push it to your own registry.
image: ""
imagePullSecrets: []

# The settings file, as docs/settings.md describes it. It needs clusters, and auth or anonymous.
# It is stored in a ConfigMap, so give secrets as *_file paths.
settings: {}

# Names of existing Secrets. Each key becomes the file /etc/lagquery/secrets/NAME/KEY.
secrets: []

replicas: 2

# How long a stopping pod goes on serving, while it is taken out of the Service's endpoints.
drainSeconds: 5

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 512Mi

# An existing service account, for a cloud's workload identity.
serviceAccountName: ""
env: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
