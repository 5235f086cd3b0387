{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- $settings := . }}
{{- $groups := list }}
{{- $unknown := .disabled }}
{{- range ($.Files.Get "files/monitoring/alerts.yaml" | fromYaml).groups }}
  {{- $rules := list }}
  {{- range .rules }}
    {{- $unknown = without $unknown .alert }}
    {{- $_ := set .annotations "runbook_url" (replace "docs/runbook.md" $settings.runbookURL .annotations.runbook_url) }}
    {{- if not (has .alert $settings.disabled) }}{{ $rules = append $rules . }}{{ end }}
  {{- end }}
  {{- if $rules }}{{ $groups = append $groups (dict "name" .name "rules" $rules) }}{{ end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.rules.disabled: %s is no alert; docs/runbook.md lists them" (first .)) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: berth
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- toYaml $.Values.monitoring.labels | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
