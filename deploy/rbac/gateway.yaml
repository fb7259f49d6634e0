# The gateway's own identity. As applied, it only reads. To let it write in a namespace:
#
#   kubectl -n NAMESPACE create rolebinding cloud-orchestrator-gateway \
#     --clusterrole cloud-orchestrator-gateway-write --serviceaccount cloud-orchestrator:gateway
#
# It can create and delete nothing, and cannot change a Deployment or read a Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: cloud-orchestrator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
  namespace: cloud-orchestrator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-orchestrator-gateway-read
rules:
  - apiGroups: [""]
    resources: [pods, resourcequotas]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  # A Deployment's annotation opts its pods in, and its replicas count against the quota.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  # To work out which nodes a pod's affinity and tolerations allow.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cloud-orchestrator-gateway-read
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cloud-orchestrator-gateway-read
subjects:
  - kind: ServiceAccount
    name: gateway
    namespace: cloud-orchestrator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cloud-orchestrator-gateway-write
rules:
  - apiGroups: [""]
    resources: [resourcequotas] # role B
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs] # roles C and H
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods] # role E lifts the scheduling gate; the scheduler still binds
    verbs: [patch]
