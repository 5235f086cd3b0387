{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- toYaml .Values.monitoring.dashboard.labels | nindent 4 }}
data:
  berth.json: {{ .Files.Get "files/monitoring/dashboard.json" | quote }}
{{- end }}
