{{- $controller := .Values.controller }}
{{- $fields := dict "root" . "name" "controller" "account" "collector" "replicas" 1 "resources" $controller.resources }}
{{- $_ := set $fields "container" (include "liveness" "control" | fromYaml) }}
{{- $args := list "control" "--in-cluster" }}
{{- if $controller.controlNamespaces }}
{{- $args = append $args "--apply" }}
{{- $_ := set $fields "account" "actuator" }}
{{- $_ := set $fields "replicas" 2 }}
{{- end }}
{{- with $controller.prometheus }}
{{- $args = concat $args (list "--prometheus" .) }}
{{- end }}
{{ include "deployment" (set $fields "args" (concat $args $controller.extraArgs)) }}
