# The identity that controls. Apply collector.yaml first. It can write nowhere until a namespace grants it this role:
#
#   kubectl -n shop create rolebinding cloud-orchestrator \
#     --clusterrole cloud-orchestrator-actuator --serviceaccount cloud-orchestrator:actuator
apiVersion: v1
kind: ServiceAccount
metadata:
  name: actuator
  namespace: cloud-orchestrator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-orchestrator-actuator
rules:
  # Not deployments/scale: it cannot carry the id by which a write is recognised after a lost reply.
  - {apiGroups: [apps], resources: [deployments], verbs: [patch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  # A pod itself is patched only to fence out an eviction that was lost.
  - {apiGroups: [""], resources: [pods, pods/resize], verbs: [patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cloud-orchestrator], verbs: [get, patch]}
