# The release's defaults, and the required name. Each further document holds other values that it took.
clusterName: a
hub: {kubeconfig: '', secretName: work-agent-hub}
hosted: {enabled: false, kubeconfig: '', secretName: work-agent-spoke}
agentId: ''
replicas: 1
featureGates: {RawFeedbackJsonString: false}
statusSyncInterval: ''
evictionGracePeriod: ''
rbac: {create: true, rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}, {nonResourceURLs: ['*'], verbs: ['*']}], clusterRoles: [], executors: false}
port: 8443
hostAliases: []
image: {repository: localhost/kubework, tag: '', digest: '', pullPolicy: IfNotPresent}
imagePullSecrets: []
crds: {install: true}
log: {format: text, level: info}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
resources: {requests: {cpu: 10m, memory: 48Mi}}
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
--- {hosted: {enabled: true}, statusSyncInterval: 5s, evictionGracePeriod: 2h}
--- {rbac: {executors: true, rules: [{apiGroups: [""], resources: [pods], resourceNames: [a], verbs: [get]}]}}
