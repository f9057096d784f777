{{- if eq .Values.mode "daemon" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tfbump.metadata" . | nindent 2 }}
spec:
  # A second daemon would be safe, but would only spend the same quota twice.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "tfbump.selector" . | nindent 6 }}
  template:
    {{- include "tfbump.pod" . | nindent 4 }}
{{- end }}
