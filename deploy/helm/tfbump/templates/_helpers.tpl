{{/* A CronJob's name may have 52 characters. */}}
{{- define "tfbump.name" -}}
{{- ternary .Release.Name (printf "%s-tfbump" .Release.Name) (contains "tfbump" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "tfbump.selector" -}}
app.kubernetes.io/name: tfbump
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tfbump.metadata" -}}
name: {{ include "tfbump.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tfbump.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
  helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* The pod of both modes. */}}
{{- define "tfbump.pod" -}}
{{- $daemon := eq .Values.mode "daemon" -}}
{{- $shards := int .Values.cronjob.shards -}}
{{- if and $daemon (gt $shards 1) }}{{ fail "cronjob.shards needs mode: cronjob" }}{{ end -}}
metadata:
  labels:
    {{- include "tfbump.selector" . | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  restartPolicy: {{ ternary "Always" "Never" $daemon }}
  automountServiceAccountToken: false
  # A Service named tfbump would otherwise fill the environment with TFBUMP_ variables.
  enableServiceLinks: false
  # Writes in flight get 25 s, and a repository that hangs 10 s more.
  terminationGracePeriodSeconds: 40
  securityContext: {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
  {{- with index $.Values $key }}
  {{ $key }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  containers:
    - name: tfbump
      image: "{{ required "set image.repository: build deploy/Dockerfile and push it to your registry" .Values.image.repository }}:{{ required "set image.tag" .Values.image.tag }}"
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        {{- if $daemon }}
        - daemon
        - --listen=:8080
        {{- else }}
        - run
        {{- end }}
        - --config=/etc/tfbump/renovate-like.yaml
        {{- if gt $shards 1 }}
        - --shard=$(SHARD)/{{ $shards }}
        {{- end }}
        {{- if .Values.dryRun }}
        - --dry-run
        {{- end }}
      envFrom:
        - secretRef:
            name: {{ required "set secretName to a Secret that has TFBUMP_TOKEN" .Values.secretName | quote }}
      env:
        {{- if gt $shards 1 }}
        - name: SHARD
          valueFrom:
            fieldRef:
              fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
        {{- end }}
        - name: TFBUMP_CACHE_DIR
          value: /cache/{{ ternary "shard-$(SHARD)" "tfbump" (gt $shards 1) }}
        - name: HOME
          value: /tmp
        {{- if .Values.sshSecretName }}
        - name: GIT_SSH_COMMAND
          value: ssh -i /etc/tfbump-ssh/ssh-privatekey -o UserKnownHostsFile=/etc/tfbump-ssh/known_hosts -o BatchMode=yes
        {{- end }}
        {{- with .Values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- if $daemon }}
      ports:
        - {name: http, containerPort: 8080}
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 5
        periodSeconds: 5
      {{- end }}
      resources: {{- toYaml .Values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        # A folder, not a subPath, so that a changed config reaches a running daemon.
        - {name: config, mountPath: /etc/tfbump, readOnly: true}
        - {name: cache, mountPath: /cache}
        - {name: tmp, mountPath: /tmp}
        {{- if .Values.sshSecretName }}
        - {name: ssh, mountPath: /etc/tfbump-ssh, readOnly: true}
        {{- end }}
        {{- with .Values.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: config
      configMap:
        name: {{ include "tfbump.name" . }}
    - name: tmp
      emptyDir: {}
    - name: cache
      {{- if or .Values.cache.persistent .Values.cache.existingClaim }}
      persistentVolumeClaim:
        claimName: {{ .Values.cache.existingClaim | default (include "tfbump.name" .) | quote }}
      {{- else }}
      emptyDir: {}
      {{- end }}
    {{- with .Values.sshSecretName }}
    - name: ssh
      secret:
        secretName: {{ quote . }}
        defaultMode: 288 # 0440
    {{- end }}
    {{- with .Values.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end -}}
