{{- if .Values.monitoring.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: berth-ccm
  namespace: {{ quote .Release.Namespace }}
  labels: { app.kubernetes.io/name: berth-ccm }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: berth-ccm }
  ports:
    - { name: https, port: {{ .Values.securePort.port }}, targetPort: https }
---
# So that Prometheus need not send its own token, which can read much more, to a port that it may not verify.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-scraper
  namespace: {{ quote .Release.Namespace }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: berth-scraper
  namespace: {{ quote .Release.Namespace }}
  annotations: { kubernetes.io/service-account.name: berth-scraper }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-scraper
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-scraper
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-scraper }
{{ include "berth.subjects" (dict "root" . "name" "berth-scraper") }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: berth-ccm
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- toYaml .Values.monitoring.labels | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: berth-ccm }
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      interval: {{ quote .Values.monitoring.interval }}
      # Or the operator's label `service` would displace berth's.
      honorLabels: true
      authorization:
        credentials: { name: berth-scraper, key: token }
      tlsConfig:
        {{- if .Values.securePort.tlsSecret }}
        serverName: {{ quote .Values.securePort.serverName }}
        ca:
          secret: { name: {{ quote .Values.securePort.tlsSecret }}, key: ca.crt }
        {{- else }}
        insecureSkipVerify: true
        {{- end }}
{{- end }}
{{- if .Values.monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: berth-node
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- toYaml .Values.monitoring.labels | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: { app.kubernetes.io/name: berth-node }
  podMetricsEndpoints:
    - port: http
      interval: {{ quote .Values.monitoring.interval }}
{{- end }}
