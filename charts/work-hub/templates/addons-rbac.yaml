{{- if .Values.addons.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubework:addons
  labels: {{- include "work-hub.labels" . | nindent 4 }}
rules:
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, create, update, delete]
  {{- if .Values.featureGates.NilExecutorValidating }}
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    resourceNames: ["system:serviceaccount::klusterlet-work-sa"]
    verbs: [execute-as]
  {{- end }}
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [addondeploymentconfigs]
    verbs: [list, watch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons, managedclusteraddons]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [clustermanagementaddons/status, managedclusteraddons/status]
    verbs: [patch]
  - apiGroups: [kubework.dev]
    resources: [templatedaddons]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubework.dev]
    resources: [templatedaddons/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubework:addons
  labels: {{- include "work-hub.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubework:addons
subjects: {{- include "work-hub.subjects" . | nindent 2 }}
{{- end }}
