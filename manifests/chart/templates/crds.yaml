{{- /* Templates and not crds/, which Helm would install unasked and never upgrade. */}}
{{- if and .Values.crds.install .Values.interfaces.enabled }}
{{- $kinds := list "interfacepolicies" "nodeinterfacesets" }}
{{- if .Values.podIPs.enabled }}{{ $kinds = append $kinds "nodenetworkconfigs" }}{{ end }}
{{- range $kinds }}
---
# Kept by an uninstall: deleting a CRD deletes its objects, which releases their ports.
{{ $.Files.Get (printf "files/crds/%s.yaml" .) | fromYaml | merge (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
