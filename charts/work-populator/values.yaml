# csi-clone, snapshot or copy: tried first for every claim. When empty, each StorageClass decides.
cloneStrategy: ""

# One leads and the others stand by.
replicas: 1

# Also of the pods that copy, which run in their sources' namespaces.
image:
  # No image is published: build one from the Containerfile and push it (docs/installing.md).
  repository: localhost/kubework
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:...; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Each source's namespace needs these too.
imagePullSecrets: []

crds:
  # Install and upgrade the CRD, unless someone else's is already there. Uninstalling leaves it.
  install: true

log:
  # text or json.
  format: text
  # error, warn, info, debug or trace.
  level: info

extraArgs: []

resources:
  requests:
    cpu: 10m
    memory: 32Mi

# Added to every object.
commonLabels: {}
podAnnotations: {}

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
