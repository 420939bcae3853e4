# The release's defaults. Each further document holds other values that it took.
replicas: 2
admission: {enforce: deny, manifestLimit: 512000, timeoutSeconds: 10}
featureGates: {CleanUpCompletedManifestWork: false, NilExecutorValidating: false}
addons: {enabled: false}
certificates: {source: self-managed, selfManaged: {validity: 8760h, overlap: 5m}, certManager: {issuerRef: {}}, secret: {name: '', caBundle: ''}}
tls: {minVersion: VersionTLS12, cipherSuites: []}
service: {port: 443}
ports: {webhook: 9443, probes: 8000, metrics: 8080}
hostNetwork: false
shutdownDelay: 5s
podDisruptionBudget: {enabled: true, maxUnavailable: 1}
image: {repository: localhost/kubework, tag: '', digest: '', pullPolicy: IfNotPresent}
imagePullSecrets: []
crds: {install: true}
log: {format: text, level: info}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
resources: {requests: {cpu: 10m, memory: 32Mi}}
serviceAccount: {create: true, name: '', annotations: {}}
commonLabels: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ''
podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
serviceMonitor: {enabled: false, interval: 30s, labels: {}}
networkPolicy: {enabled: false, metricsFrom: [], egress: []}
---
global: {a: b}
resources: {limits: {memory: 1Gi}}
affinity: {nodeAffinity: {}, podAffinity: {}, podAntiAffinity: {}}
image: {pullPolicy: Always}
log: {format: json, level: error}
serviceMonitor: {enabled: true}
networkPolicy: {enabled: true}
--- {image: {pullPolicy: Never}, log: {level: warn}}
--- {log: {level: debug}}
--- {log: {level: trace}}
--- {admission: {enforce: warn}, tls: {minVersion: VersionTLS13}, podDisruptionBudget: {maxUnavailable: 50%}}
--- {certificates: {source: cert-manager, certManager: {issuerRef: {name: a, kind: Issuer, group: b}}}}
--- {certificates: {source: secret, secret: {name: a, caBundle: "-----BEGIN CERTIFICATE-----"}}}
--- {addons: {enabled: true}}
