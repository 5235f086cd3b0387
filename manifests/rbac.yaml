apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-ccm
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-ccm
rules:
  # `delete` is for Nodes whose server is gone; drop it if nodeLifecycle.deleteNodes is false.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes/status, services/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # For externalTrafficPolicy: Local, and for gateway.backendLayer: Pod.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # Only for gateway.backendLayer: Pod, where the gateways enforce NetworkPolicies.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # For the same, and `list` for load reports.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Only for load reports.
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  # Only for secondary interfaces. A policy is patched for its finalizer.
  - apiGroups: [berth-ccm.dev]
    resources: [interfacepolicies]
    verbs: [get, list, watch, patch]
  - apiGroups: [berth-ccm.dev]
    resources: [nodeinterfacesets, nodenetworkconfigs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [berth-ccm.dev]
    resources: [interfacepolicies/status, nodeinterfacesets/status, nodenetworkconfigs/status]
    verbs: [patch]
  # To check who asks for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-ccm
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-ccm }
subjects:
  - { kind: ServiceAccount, name: berth-ccm, namespace: kube-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-ccm
  namespace: kube-system
rules:
  # Kubernetes cannot limit `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # The main Lease, the one under a ch-k8s-lbaas file, and leader migration's. Add any other name that you choose.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cloud-controller-manager, berth-lbaas, cloud-provider-extraction-migration]
    verbs: [get, update]
  # Says whose client certificates the secure port believes.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-ccm
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-ccm }
subjects:
  - { kind: ServiceAccount, name: berth-ccm, namespace: kube-system }
---
# For the ledgers of notifications. They have a namespace of their own, because the right to write ConfigMaps in
# kube-system would reach CoreDNS's and kubeadm's. Without notifications.sinks, all from here on can go.
apiVersion: v1
kind: Namespace
metadata:
  name: berth-ccm
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-ledgers
  namespace: berth-ccm
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-ledgers
  namespace: berth-ccm
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-ledgers }
subjects:
  - { kind: ServiceAccount, name: berth-ccm, namespace: kube-system }
