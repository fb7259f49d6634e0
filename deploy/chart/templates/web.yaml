{{- define "web-container" }}
ports: [{name: http, containerPort: 18765}]
startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, failureThreshold: 120}
livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
{{- end }}
{{- $args := list "serve" "--host" "0.0.0.0" "--no-worker" }}
{{- $container := include "web-container" . | fromYaml }}
{{ include "deployment" (merge (dict "root" . "name" "web" "args" $args "container" $container) .Values.web) }}
---
apiVersion: v1
kind: Service
metadata:
  name: cloud-orchestrator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "labels" "web" | nindent 4 }}
spec:
  selector: {{- include "labels" "web" | nindent 4 }}
  ports:
    - {name: http, port: 18765, targetPort: http}
