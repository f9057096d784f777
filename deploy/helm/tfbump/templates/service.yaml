{{- if eq .Values.mode "daemon" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "tfbump.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tfbump.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
{{- end }}
