{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.settings.tls) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lagquery.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "lagquery.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "lagquery.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        {{- /* Settings are read once, so a change must replace the pods. */}}
        checksum/settings: {{ include "lagquery.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- /* Needed only to read the keys of Kubernetes' own issuer. */}}
      automountServiceAccountToken: {{ include "lagquery.settings" . | contains "/var/run/secrets/kubernetes.io/serviceaccount/" }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "lagquery.graceSeconds" . }}
      {{- range $key := list "serviceAccountName" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "lagquery.selector" $ | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: lagquery
          image: {{ required "image is missing: build the Dockerfile, push it, and give its name and tag" .Values.image | quote }}
          args: [serve, --config=/etc/lagquery/settings/lagquery.yaml, "--http-addr=:8080", "--grpc-addr=:50051"]
          {{- with .Values.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
            - name: grpc
              containerPort: 50051
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          {{- with .Values.drainSeconds }}
          lifecycle:
            preStop:
              sleep:
                seconds: {{ . }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- /* Whole folders: the kubelet never updates a file that is mounted by subPath. */}}
          volumeMounts:
            - name: settings
              mountPath: /etc/lagquery/settings
              readOnly: true
            {{- range $index, $name := .Values.secrets }}
            - name: secret-{{ $index }}
              mountPath: /etc/lagquery/secrets/{{ $name }}
              readOnly: true
            {{- end }}
      volumes:
        - name: settings
          configMap:
            name: {{ include "lagquery.name" . }}
        {{- range $index, $name := .Values.secrets }}
        - name: secret-{{ $index }}
          secret:
            secretName: {{ $name | quote }}
            defaultMode: 288 # 0440
        {{- end }}
