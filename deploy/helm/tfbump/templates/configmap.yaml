{{- if not .Values.config.repositories }}{{ fail "set config.repositories, such as [\"acme/*\"]" }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tfbump.metadata" . | nindent 2 }}
data:
  renovate-like.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
