{{- /* The same manifests that work without Helm, moved to this release's namespace. */}}
{{- $files := list "rbac/collector.yaml" }}
{{- if .Values.controller.controlNamespaces }}
{{- $files = append $files "rbac/actuator.yaml" }}
{{- end }}
{{- range $files }}
{{- range splitList "\n---\n" ($.Files.Get .) }}
{{- $object := replace "namespace: cloud-orchestrator" (printf "namespace: %s" $.Release.Namespace) . | fromYaml }}
{{- if ne $object.kind "Namespace" }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
{{- range .Values.controller.controlNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cloud-orchestrator
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-orchestrator-actuator}
subjects:
  - {kind: ServiceAccount, name: actuator, namespace: {{ $.Release.Namespace }}}
{{- end }}
