# The identity that advises. It changes nothing, and reads no Secret or ConfigMap.
apiVersion: v1
kind: Namespace
metadata:
  name: cloud-orchestrator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: collector
  namespace: cloud-orchestrator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-orchestrator-collector
rules:
  # `get` is for reading a write back.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes, resourcequotas, limitranges], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [pods, nodes], verbs: [list]}
  # Its UID tells this cluster from others, whatever address it is reached at.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  # Other writers, whose workloads only get advice.
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cloud-orchestrator-collector
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cloud-orchestrator-collector}
subjects:
  - {kind: ServiceAccount, name: collector, namespace: cloud-orchestrator}
  # So that one identity is enough for `control --apply`.
  - {kind: ServiceAccount, name: actuator, namespace: cloud-orchestrator}
