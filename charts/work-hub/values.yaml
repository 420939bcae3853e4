replicas: 2

admission:
  # deny, or warn to turn the denials that Open Cluster Management lacks into warnings.
  enforce: deny
  # The most that a work's manifests may hold, in bytes.
  manifestLimit: 512000
  timeoutSeconds: 10

featureGates:
  # Delete a complete work after its ttlSecondsAfterFinished. Grants the controllers the rights for that.
  CleanUpCompletedManifestWork: false
  # A work with no executor needs the right to execute as the agent itself.
  NilExecutorValidating: false

addons:
  # Install the add-on CRDs, run templated add-ons (docs/addons.md) and offer the add-on
  # work-populator (docs/volumes.md). Grants the controllers the right to write works for every cluster.
  enabled: false
  # With enabled: also install and roll out the add-ons of other processes, and run AddOnTemplates. It must
  # stay off beside Open Cluster Management's addon-manager.
  manager: false
  # With manager: let the controllers give the agents of AddOnTemplates their certificates and roles on the
  # hub. They may then bind any role, read any Secret and approve any certificate request.
  registration: false

# Fleets (docs/fleets.md). Each of these three brings its CRDs and rights, and must stay off beside the
# controller of Open Cluster Management that does the same.
replicaSets:
  # Roll ManifestWorkReplicaSets out. Grants the controllers the right to write works for every cluster.
  enabled: false
  # Also let them read and write Secrets, and grant clusters their own. Sets of several parts, and sets
  # with Secrets by reference, need that.
  secrets: true
placement:
  # Schedule Placements, and keep the cluster sets default and global.
  enabled: false
liveness:
  # Taint the clusters whose heartbeat stops.
  enabled: false

# TTL clean-up, add-ons and fleets run in the Deployment work-controllers, which exists only if one of
# them is on. Its pods take the values below as the webhook's do, except hostNetwork, the disruption budget,
# topologySpreadConstraints, and all of affinity but nodeAffinity.
controllers:
  # One leads, and the others stand by. Defaults to replicas.
  replicas: null
  # Defaults to resources.
  resources: {}
  serviceAccount:
    create: true
    # Defaults to work-controllers.
    name: ""
    annotations: {}

certificates:
  # self-managed: the webhook makes and rotates its own, and keeps the caBundles current.
  # cert-manager: a Certificate, and cert-manager's CA injector.
  # secret: a kubernetes.io/tls Secret of your own, for work-webhook.<namespace>.svc.
  source: self-managed
  selfManaged:
    # Each certificate is replaced after two thirds of this.
    validity: 8760h
    # How long a new CA is trusted before it is used, and an old one after.
    overlap: 5m
  certManager:
    # An issuer that fills in ca.crt. When empty, the chart makes a CA of its own.
    issuerRef: {}
  secret:
    name: ""
    # The PEM of the CA that signed it: --set-file certificates.secret.caBundle=ca.crt
    caBundle: ""

tls:
  # VersionTLS12 or VersionTLS13.
  minVersion: VersionTLS12
  cipherSuites: []

service:
  port: 443

# The pod's own ports. With hostNetwork they must be free on the node.
ports:
  webhook: 9443
  probes: 8000
  metrics: 8080
# For control planes that cannot reach the pod network. The restricted level forbids it.
hostNetwork: false

# How long a stopping replica keeps serving, while the Service stops routing to it.
shutdownDelay: 5s

# Made only when there are two replicas or more.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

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
  # The CRDs of TemplatedAddOn and WorkRevision come with their features either way.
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

# Admission peaks under 20 MiB; see docs/performance.md. The controllers add caches. With add-ons, a
# memory limit must leave either kind of pod 256 MiB more, for the processes that run templates.
resources:
  requests:
    cpu: 10m
    memory: 32Mi

serviceAccount:
  create: true
  # Defaults to work-webhook.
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
