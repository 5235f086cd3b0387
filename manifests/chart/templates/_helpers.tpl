{{/* One of a container's arguments. Kubernetes would expand $(NAME) in it, and reads $$ as $. */}}
{{- define "berth.arg" -}}
{{ . | replace "$" "$$" | quote }}
{{- end }}

{{- define "berth.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "berth.pullSecrets" -}}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}

{{- define "berth.subjects" -}}
subjects:
  - { kind: ServiceAccount, name: {{ .name }}, namespace: {{ quote .root.Release.Namespace }} }
{{- end }}

{{/*
What berth-ccm will do under these values, as JSON. berth reads the keys of its file in any letter case and a boolean
in several spellings, so this does too.
*/}}
{{- define "berth.features" -}}
{{- $config := .Values.config | toJson | lower | fromJson }}
{{- $cloud := eq .Values.provider "openstack" }}
{{- $on := .Values.controllers }}
{{- $lifecycle := and $cloud $on.lifecycle }}
{{- $keepsNodes := has (dig "nodelifecycle" "deletenodes" true $config | toString | trim) (list "false" "no" "off" "0") }}
{{- $sinks := dig "notifications" "sinks" list $config }}
{{- $load := false }}
{{- $ledgers := false }}
{{- range $sinks }}
  {{- range .events | default (list "node.ready") }}
    {{- if hasSuffix "cluster.load" (trim .) }}{{ $load = true }}{{ else }}{{ $ledgers = true }}{{ end }}
  {{- end }}
{{- end }}
{{- dict
  "node" (and $cloud $on.node)
  "lifecycle" $lifecycle
  "deleteNodes" (and $lifecycle (not $keepsNodes))
  "route" (and $cloud $on.route)
  "service" $on.service
  "podBackends" (and $on.service (eq (dig "gateway" "backendlayer" "" $config | toString | trim) "pod"))
  "notifications" (not (empty $sinks))
  "loadReports" $load
  "ledgers" $ledgers
  "ledgerNamespace" (dig "notifications" "ledgernamespace" "berth-ccm" $config | toString | trim)
  | toJson }}
{{- end }}

{{/* How many Nodes match nodeSelector. It is 0 without a cluster to ask. */}}
{{- define "berth.eligibleNodes" -}}
{{- $count := 0 }}
{{- if .Values.fitReplicasToNodes }}
  {{- range (lookup "v1" "Node" "" "").items }}
    {{- $labels := .metadata.labels | default dict }}
    {{- $matches := true }}
    {{- range $key, $value := $.Values.nodeSelector }}
      {{- $matches = and $matches (hasKey $labels $key) (eq (get $labels $key) $value) }}
    {{- end }}
    {{- if $matches }}{{ $count = add1 $count }}{{ end }}
  {{- end }}
{{- end }}
{{- $count }}
{{- end }}
