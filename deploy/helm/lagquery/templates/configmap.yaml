apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "lagquery.metadata" . | nindent 2 }}
data:
  lagquery.yaml: |
    {{- include "lagquery.settings" . | nindent 4 }}
