{{- if eq .Values.mode "cronjob" -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "tfbump.metadata" . | nindent 2 }}
spec:
  schedule: {{ required "set config.schedule" .Values.config.schedule | quote }}
  timeZone: {{ .Values.config.timezone | default "UTC" | quote }}
  suspend: {{ .Values.cronjob.suspend }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: {{ int .Values.cronjob.shards }}
      parallelism: {{ int .Values.cronjob.shards }}
      # One broken repository makes its shard exit 1 after doing all the rest.
      # That must neither end the other shards nor run this one again.
      backoffLimitPerIndex: 0
      podFailurePolicy:
        rules:
          # An evicted pod is replaced.
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      activeDeadlineSeconds: {{ int .Values.cronjob.activeDeadlineSeconds }}
      template:
        {{- include "tfbump.pod" . | nindent 8 }}
{{- end }}
