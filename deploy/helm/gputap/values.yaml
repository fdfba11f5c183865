image:
  # Where you pushed what deploy/Dockerfile builds. Required.
  repository: ""
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: [] # as [{name: SECRET}]

tokens:
  # A Secret with the keys admin and join. Without one the chart makes them, and keeps them.
  existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for the name SERVICE.NAMESPACE.svc.
  # Without one the chart makes a certificate for ten years, and keeps it.
  existingSecret: ""

server:
  enabled: true
  replicas: 1 # more need both database and s3
  database:
    existingSecret: "" # with PostgreSQL's URL as the key url; else SQLite
  s3:
    url: "" # else files stay on the volume
    existingSecret: "" # with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and perhaps AWS_REGION
  persistence: # unless there are both database and s3
    size: 50Gi
    storageClass: ""
    existingClaim: ""
  retention: "" # such as 30d
  readerMemory: 1GB # for each open report; they share the limit below
  webhook:
    existingSecret: "" # with the key url, called when a job stalls, and perhaps secret, to sign
  service:
    type: ClusterIP
    port: 443
    annotations: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  extraArgs: []
  extraEnv: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: "" # else the controller's default certificate
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
    nginx.ingress.kubernetes.io/proxy-body-size: 5m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "180"

agent:
  enabled: true
  # Another server than this release's. Give its join token in tokens.existingSecret, and its CA,
  # unless that is a public one, in tls.existingSecret.
  serverUrl: ""
  # On the node: its token, results that the server lacks, and continuous profiles.
  hostPath: "" # /var/lib/gputap/NAMESPACE/RELEASE
  memoryLimit: 300MB
  # docs/reference/kubernetes.md says what each is for.
  capabilities: [SYS_PTRACE, DAC_OVERRIDE, BPF, PERFMON, SYSLOG]
  seccompProfile: RuntimeDefault
  # NVIDIA's container runtime then supplies NVML for all GPUs, and none is reserved.
  nvidia: true
  runtimeClassName: "" # nvidia, where that is not the nodes' default runtime
  resources:
    requests: {cpu: 50m, memory: 300Mi}
    # The agent keeps to memoryLimit, or to a plan's limit of up to 2 GB; this is the backstop.
    # A CPU limit could pause it while it holds one of a job's threads.
    limits: {memory: 2560Mi}
  priorityClassName: ""
  hostAliases: []
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
    - {key: amd.com/gpu, operator: Exists}
  affinity: {}
