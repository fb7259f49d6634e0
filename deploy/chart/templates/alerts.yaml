{{- if .Values.alertRules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: cloud-orchestrator
  namespace: {{ .Release.Namespace }}
spec: {{- .Files.Get "alerts.yml" | nindent 2 }}
{{- end }}
