apiVersion: v1
kind: Service
metadata:
  {{- include "lagquery.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "lagquery.selector" . | nindent 4 }}
  {{- /* A mesh takes a port's protocol from its name, unless appProtocol says otherwise. */}}
  ports:
    - name: http
      port: 8080
      targetPort: http
      appProtocol: {{ if .Values.settings.tls }}https{{ else }}http{{ end }}
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: {{ if .Values.settings.tls }}tls{{ else }}grpc{{ end }}
