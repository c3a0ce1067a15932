{{- define "lagquery.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name }}-{{ .Chart.Name }}
{{- end -}}
{{- end -}}

{{- define "lagquery.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "lagquery.metadata" -}}
name: {{ include "lagquery.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "lagquery.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The settings file. What would only crash a pod, or be ignored, fails here instead. */}}
{{- define "lagquery.settings" -}}
{{- $settings := .Values.settings | default dict -}}
{{- if not $settings.clusters -}}
{{- fail "settings.clusters is missing: list at least one Kafka cluster" -}}
{{- end -}}
{{- if not (or $settings.auth (eq (toString $settings.anonymous) "true")) -}}
{{- fail "set settings.auth, or settings.anonymous: true to let anyone who can reach the Service read every group's lag" -}}
{{- end -}}
{{- if or $settings.http_addr $settings.grpc_addr -}}
{{- fail "remove settings.http_addr and settings.grpc_addr: the chart serves on ports 8080 and 50051" -}}
{{- end -}}
{{- $file := toYaml $settings -}}
{{- range regexFindAll "/etc/lagquery/secrets/[^/\\s]+/" $file -1 -}}
{{- if not (has (base .) $.Values.secrets) -}}
{{- fail (printf "settings has a file in %s, which is not mounted: add %s to secrets" . (base .)) -}}
{{- end -}}
{{- end -}}
{{ $file }}
{{- end -}}

{{/* The drain, the shutdown delay, 10 s for calls to finish, and 5 s to spare. */}}
{{- define "lagquery.graceSeconds" -}}
{{- range .Values.env -}}
{{- if eq .name "LAGQUERY_SHUTDOWN_DELAY" -}}
{{- fail "move LAGQUERY_SHUTDOWN_DELAY from env to settings.shutdown_delay, so that the pod's grace period covers it" -}}
{{- end -}}
{{- end -}}
{{- $delay := dig "shutdown_delay" "5s" .Values.settings | toString -}}
{{- if not (regexMatch "^(0|[0-9]+m|([0-9]+m)?[0-9]+s)$" $delay) -}}
{{- fail "write settings.shutdown_delay in whole minutes and seconds, such as 10s or 1m30s" -}}
{{- end -}}
{{- $minutes := regexFind "[0-9]+m" $delay | trimSuffix "m" | atoi -}}
{{- $seconds := regexFind "[0-9]+s" $delay | trimSuffix "s" | atoi -}}
{{ add .Values.drainSeconds (mul $minutes 60) $seconds 15 }}
{{- end -}}
