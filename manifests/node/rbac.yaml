# Written from manifests/chart by `npm run generate:manifests`. Edit a copy.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-node
  namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-node
rules:
  - apiGroups: [berth-ccm.dev]
    resources: [nodeinterfacesets]
    verbs: [list, watch]
  # admission.yaml narrows this to status.links of the agent's own Node.
  - apiGroups: [berth-ccm.dev]
    resources: [nodeinterfacesets/status]
    verbs: [patch]
  # admission.yaml narrows the patch to the spec of the agent's own Node.
  - apiGroups: [berth-ccm.dev]
    resources: [nodenetworkconfigs]
    verbs: [get, list, watch, patch]
  # Only on a Node with a pool, and only that Node's pods, though RBAC cannot say so.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-node
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-node }
subjects:
  - { kind: ServiceAccount, name: berth-node, namespace: "kube-system" }
