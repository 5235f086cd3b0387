# Written from manifests/chart by `npm run generate:manifests`. Edit a copy.
# The rights of every feature. Drop those that you do not use, and add any other Lease that you name.
# For the ledgers of notifications. They have a namespace of their own, because the right to write ConfigMaps in
# kube-system would reach CoreDNS's and kubeadm's.
apiVersion: v1
kind: Namespace
metadata:
  name: "berth-ccm"
  annotations: { helm.sh/resource-policy: keep }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-ccm
  namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-ccm
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # To check who asks for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # For Nodes whose server is gone, unless nodeLifecycle.deleteNodes is false.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services/status]
    verbs: [patch]
  # For externalTrafficPolicy: Local, and for gateway.backendLayer: Pod.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # For gateway.backendLayer: Pod, where the gateways enforce NetworkPolicies.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # For load reports.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  # For secondary interfaces. A policy is patched for its finalizer.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [berth-ccm.dev]
    resources: [interfacepolicies]
    verbs: [get, list, watch, patch]
  - apiGroups: [berth-ccm.dev]
    resources: [nodeinterfacesets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [berth-ccm.dev]
    resources: [interfacepolicies/status, nodeinterfacesets/status]
    verbs: [patch]
  # For pod addresses.
  - apiGroups: [berth-ccm.dev]
    resources: [nodenetworkconfigs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [berth-ccm.dev]
    resources: [nodenetworkconfigs/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-ccm
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-ccm }
subjects:
  - { kind: ServiceAccount, name: berth-ccm, namespace: "kube-system" }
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
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      - "cloud-controller-manager"
      - "berth-lbaas"
      - "cloud-provider-extraction-migration"
    verbs: [get, update]
  # Says whose client certificates the secure port believes.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
---
# For notifications about Nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-ledgers
  namespace: "berth-ccm"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-ccm
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-ccm }
subjects:
  - { kind: ServiceAccount, name: berth-ccm, namespace: "kube-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-ledgers
  namespace: "berth-ccm"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-ledgers }
subjects:
  - { kind: ServiceAccount, name: berth-ccm, namespace: "kube-system" }
