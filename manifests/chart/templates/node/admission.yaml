{{- if .Values.nodeAgent.enabled }}
{{- $isAgent := printf "request.userInfo.username == 'system:serviceaccount:%s:berth-node'" .Release.Namespace }}
# All agents share one ServiceAccount, so RBAC cannot tell them apart. This confines each to status.links of the
# NodeInterfaceSet, and to the spec of the NodeNetworkConfig, of the Node that its token names.
# Needs Kubernetes 1.30 or later.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [berth-ccm.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodeinterfacesets, nodeinterfacesets/status]
  matchConditions:
    - name: is-agent
      expression: {{ quote $isAgent }}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: isStatusWrite
      expression: request.?subResource.orValue('') == 'status'
    - name: before
      expression: "has(oldObject.status) ? dyn(oldObject.status) : {}"
    - name: after
      expression: "has(object.status) ? dyn(object.status) : {}"
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: berth-node's token names no Node; use the token of its Pod, or one bound to the Node
    # The API server itself discards what a write to the status subresource says of spec and metadata.
    - expression: variables.isStatusWrite
      reason: Forbidden
      message: berth-node may write only the status subresource
    - expression: request.name == variables.node
      reason: Forbidden
      messageExpression: "'the agent of Node ' + variables.node + ' may not write the NodeInterfaceSet of ' + request.name"
    # No other field is named, so one that a later version adds is closed to the agent too.
    - expression: >-
        !variables.isStatusWrite ||
        variables.before.all(field, field == 'links' || field in variables.after) &&
        variables.after.all(field, field == 'links' ||
          field in variables.before && variables.before[field] == variables.after[field])
      reason: Forbidden
      message: berth-node may change only status.links
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-node
spec:
  policyName: berth-node
  validationActions: [Deny]
{{- if .Values.podIPs.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-node-pool
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [berth-ccm.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [nodenetworkconfigs, nodenetworkconfigs/status]
  matchConditions:
    - name: is-agent
      expression: {{ quote $isAgent }}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: isSpecWrite
      expression: request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
    # What the API server changes by itself at a write of the spec.
    - name: automatic
      expression: "['generation', 'managedFields', 'resourceVersion']"
    - name: before
      expression: dyn(oldObject.metadata)
    - name: after
      expression: dyn(object.metadata)
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: berth-node's token names no Node; use the token of its Pod, or one bound to the Node
    # The API server itself discards what such a write says of the status.
    - expression: variables.isSpecWrite
      reason: Forbidden
      message: berth-node may not create or delete a NodeNetworkConfig, or write its status
    - expression: request.name == variables.node
      reason: Forbidden
      messageExpression: "'the agent of Node ' + variables.node + ' may not write the NodeNetworkConfig of ' + request.name"
    - expression: >-
        !variables.isSpecWrite ||
        variables.before.all(field, field in variables.automatic || field in variables.after) &&
        variables.after.all(field, field in variables.automatic ||
          field in variables.before && variables.before[field] == variables.after[field])
      reason: Forbidden
      message: berth-node may change only the spec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-node-pool
spec:
  policyName: berth-node-pool
  validationActions: [Deny]
{{- end }}
{{- end }}
