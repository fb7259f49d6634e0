{{- /* As the collector, so that a run started from the dashboard can advise, and can never write. */}}
{{- $fields := dict "root" . "name" "worker" "account" "collector" "args" (list "worker") }}
{{ include "deployment" (merge $fields (dict "container" (include "liveness" "worker" | fromYaml)) .Values.worker) }}
