{{- with .Values.config }}
# A Secret, because the URL of a sink or a hook may hold a token.
apiVersion: v1
kind: Secret
metadata:
  name: berth-ccm-config
  namespace: {{ quote $.Release.Namespace }}
data:
  berth.yaml: {{ toYaml . | printf "%s\n" | b64enc | quote }}
{{- end }}
