# Required: this cluster's name, which is its namespace on the hub.
clusterName: ""

# The agent's identity on the hub, from `kubectl work cluster add`. The pod waits until it exists.
hub:
  # kube, or grpc for a CloudEvents broker (docs/grpc.md).
  driver: kube
  # The kubeconfig itself: --set-file hub.kubeconfig=hub.kubeconfig
  kubeconfig: ""
  # Under grpc, the broker's config file instead: --set-file hub.grpcConfig=config.yaml
  grpcConfig: ""
  # The Secret that holds it under the key `kubeconfig` or `config.yaml`, beside any files that it names.
  # The chart makes it if it is given above.
  secretName: work-agent-hub
  # Under grpc, the source of the agent's events. Defaults to <clusterName>-work-agent.
  clientId: ""

# Hosted mode: the agent runs here and manages another cluster. The chart then installs no CRD and
# no cluster-wide RBAC; the spoke needs the CRD, and the kubeconfig's user needs the rights.
hosted:
  enabled: false
  # The spoke's kubeconfig: --set-file hosted.kubeconfig=spoke.kubeconfig
  kubeconfig: ""
  # The Secret that holds it under the key `kubeconfig`. The chart makes it if it is given above.
  secretName: work-agent-spoke

# Marks the records that this agent may evict, so keep it the same across reinstalls.
# Defaults to <release namespace>.<clusterName>.
agentId: ""

# One leads and the others stand by.
replicas: 1

heartbeat:
  # Tell the hub that the cluster is alive, and its version, capacity and claims (docs/fleets.md).
  # Never beside Open Cluster Management's registration agent.
  enabled: false

featureGates:
  # Report maps and lists in feedback as JSON.
  RawFeedbackJsonString: false
# The longest such value, in bytes. The stock CRD takes no more than 1024.
maxJsonRawLength: 1024

# Go durations. When empty, the agent's defaults hold.
statusSyncInterval: ""
# How long a work may be missing from the hub before its objects are deleted.
evictionGracePeriod: ""

rbac:
  # Turn off to make no RBAC objects at all.
  create: true
  # What works may do. THE DEFAULT EQUALS cluster-admin. Replace the list to narrow it; each
  # resource needs get, list, watch, create, update, patch and delete.
  rules:
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: ["*"]
    - nonResourceURLs: ["*"]
      verbs: ["*"]
  # Existing ClusterRoles to grant as well, such as admin.
  clusterRoles: []
  # With narrowed rules, turn this on if works name executors. The agent may then watch RBAC, and
  # impersonate any service account, which makes it as strong as the strongest of them.
  executors: false

# Probes and metrics.
port: 8443
hostAliases: []

image:
  # No image is published: build one from the Containerfile and push it (docs/installing.md).
  repository: localhost/kubework
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:...; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # Install and upgrade the CRD, unless someone else's is already there. Uninstalling leaves it.
  # `helm template` cannot see the cluster, so under GitOps turn this off beside Open Cluster Management.
  install: true

log:
  # text or json.
  format: text
  # error, warn, info, debug or trace.
  level: info

extraArgs: []
# Such as HTTPS_PROXY and NO_PROXY.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Enough for about 2,000 works of three small objects; see docs/performance.md.
resources:
  requests:
    cpu: 10m
    memory: 48Mi

serviceAccount:
  create: true
  # Defaults to work-agent.
  name: ""
  annotations: {}

# Added to every object.
commonLabels: {}
podLabels: {}
podAnnotations: {}

nodeSelector: {}
tolerations: []
affinity: {}
# When empty, replicas prefer different nodes and zones.
topologySpreadConstraints: []
priorityClassName: ""

# Together these meet the restricted Pod Security level. The image's user is 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

networkPolicy:
  enabled: false
  # Who may scrape metrics, as NetworkPolicy peers. Empty means anyone.
  metricsFrom: []
  # Egress rules; they must reach DNS and the API servers. Empty leaves egress open.
  egress: []
