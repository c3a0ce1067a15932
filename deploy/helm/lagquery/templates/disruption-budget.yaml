apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "lagquery.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "lagquery.selector" . | nindent 6 }}
