{{- define "labels" -}}
app.kubernetes.io/name: cloud-orchestrator
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes root, name, replicas, args, resources, and optionally account and container (more of its fields). */}}
{{- define "deployment" -}}
{{- $values := .root.Values -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cloud-orchestrator-{{ .name }}
  namespace: {{ .root.Release.Namespace }}
  labels: {{- include "labels" .name | nindent 4 }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{- include "labels" .name | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" .name | nindent 8 }}
    spec:
      {{- if .account }}
      serviceAccountName: {{ .account }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $values.imagePullSecrets }}
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "labels" .name | nindent 20 }}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: {{ .name }}
          image: {{ required "set image to your build of the Dockerfile" $values.image | quote }}
          args: {{ toJson .args }}
          envFrom:
            - secretRef: {name: {{ quote $values.secret }}}
          env:
            {{- /* Named one by one too, so that a pod never starts on a database of its own. */}}
            {{- range list "DATABASE_URL" "REDIS_URL" "SECRET_KEY" }}
            - {name: {{ . }}, valueFrom: {secretKeyRef: {name: {{ quote $values.secret }}, key: {{ . }}}}}
            {{- end }}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- $service := printf "cloud-orchestrator.%s.svc" .root.Release.Namespace }}
            - {name: ALLOWED_HOSTS, value: {{ concat $values.hosts (list $service "$(POD_IP)") | join "," | quote }}}
            - {name: BEHIND_TLS, value: {{ quote $values.behindTls }}}
            - {name: RETENTION, value: {{ quote $values.retention }}}
          resources: {{ toJson .resources }}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
          {{- with .container }}{{ toYaml . | nindent 10 }}{{ end }}
{{- end }}

{{/* Takes the command whose main loop is checked. */}}
{{- define "liveness" }}
livenessProbe:
  exec: {command: [cloud-orchestrator, {{ . }}, --check]}
  initialDelaySeconds: 120
  periodSeconds: 30
  timeoutSeconds: 10
{{- end }}
