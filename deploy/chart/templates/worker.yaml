{{- define "worker-container" }}
livenessProbe:
  exec: {command: [cloud-orchestrator, worker, --check]}
  initialDelaySeconds: 120
  periodSeconds: 30
  timeoutSeconds: 10
{{- end }}
{{- /* As the collector, so that a run started from the dashboard can advise, and can never write. */}}
{{- $fields := dict "root" . "name" "worker" "account" "collector" "args" (list "worker") }}
{{ include "deployment" (merge $fields (dict "container" (include "worker-container" . | fromYaml)) .Values.worker) }}
