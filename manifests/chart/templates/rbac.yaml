{{- $features := include "berth.features" . | fromJson }}
{{- $subjects := include "berth.subjects" (dict "root" . "name" "berth-ccm") }}
{{- $interfaces := .Values.interfaces.enabled }}
{{- $writesNodes := or $features.node $features.lifecycle -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-ccm
  namespace: {{ quote .Release.Namespace }}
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
  {{- if or $writesNodes $features.route $features.service $features.notifications $interfaces }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  {{- end }}
  {{- if $writesNodes }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  {{- if or $writesNodes $features.route }}
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  {{- end }}
  {{- if $features.deleteNodes }}
  # For Nodes whose server is gone, unless nodeLifecycle.deleteNodes is false.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [delete]
  {{- end }}
  {{- if $features.service }}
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
  {{- end }}
  {{- if $features.podBackends }}
  # For gateway.backendLayer: Pod, where the gateways enforce NetworkPolicies.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- end }}
  {{- if $features.loadReports }}
  # For load reports.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes]
    verbs: [list]
  {{- end }}
  {{- if $interfaces }}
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
  {{- end }}
  {{- if .Values.podIPs.enabled }}
  # For pod addresses.
  - apiGroups: [berth-ccm.dev]
    resources: [nodenetworkconfigs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [berth-ccm.dev]
    resources: [nodenetworkconfigs/status]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-ccm
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-ccm }
{{ $subjects }}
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
      - {{ quote .Values.leaderElection.leaseName }}
      {{- if .Values.leaderElection.migration }}
      - "cloud-provider-extraction-migration"
      {{- end }}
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
{{ $subjects }}
{{- if $features.ledgers }}
{{- if and .Values.ledgers.createNamespace (ne $features.ledgerNamespace .Release.Namespace) }}
---
# For the ledgers of notifications. They have a namespace of their own, because the right to write ConfigMaps in
# kube-system would reach CoreDNS's and kubeadm's.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $features.ledgerNamespace }}
  annotations: { helm.sh/resource-policy: keep }
{{- end }}
---
# For notifications about Nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-ledgers
  namespace: {{ quote $features.ledgerNamespace }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-ledgers
  namespace: {{ quote $features.ledgerNamespace }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-ledgers }
{{ $subjects }}
{{- end }}
