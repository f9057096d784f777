# daemon: a Deployment, with webhooks, metrics and the fleet report.
# cronjob: a CronJob of `tfbump run`, which can be sharded.
mode: daemon

# Required. Build it from deploy/Dockerfile and push it to your own registry.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required. An existing Secret whose keys become environment variables:
# TFBUMP_TOKEN, and as needed TFBUMP_WEBHOOK_SECRET, TFBUMP_LISTEN_TOKEN,
# TFBUMP_SLACK_WEBHOOK and TF_TOKEN_<host>.
secretName: ""

# An existing Secret with the keys ssh-privatekey and known_hosts, for modules
# that are read over SSH from other hosts than the forge.
sshSecretName: ""

# The content of renovate-like.yaml. Its schedule and timezone serve both modes.
config:
  schedule: "@hourly"
  # platform: {type: github}
  # repositories: ["acme/*"]

# Plan and report, but write nothing to the forge.
dryRun: false

cronjob:
  # Pods that each take a share of the repositories, as an Indexed Job.
  shards: 1
  activeDeadlineSeconds: 21600
  suspend: false

cache:
  # Without persistence, each new pod starts with an empty cache, which costs time only.
  persistent: false
  existingClaim: ""
  storageClass: ""
  # Keep it above the config's cache_size, times the number of shards.
  size: 10Gi
  # Shards on several nodes need ReadWriteMany.
  accessMode: ReadWriteOnce

service:
  port: 80

# Exposes /webhook, and nothing else.
ingress:
  host: ""
  className: ""
  tlsSecretName: ""
  annotations: {}

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

env: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
