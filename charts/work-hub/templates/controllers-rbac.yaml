{{- define "work-hub.controllersRbac" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubework:work-controllers
  labels: {{- include "work-hub.labels" . | nindent 4 }}
rules:
  {{- if .Values.featureGates.CleanUpCompletedManifestWork }}
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [list, watch, delete]
  {{- end }}
  {{- if .Values.addons.enabled }}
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
  {{- with include "work-hub.convertedCrds" . | splitList " " | compact }}
  # To rewrite add-ons that are stored in an older version, and to note that done.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: {{ toJson . }}
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    resourceNames: {{ toJson . }}
    verbs: [patch]
  {{- end }}
  - apiGroups: [kubework.dev]
    resources: [templatedaddons]
    verbs: [get, list, watch, patch]
  - apiGroups: [kubework.dev]
    resources: [templatedaddons/status]
    verbs: [patch]
  - apiGroups: [kubework.dev]
    resources: [addonrevisions]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placements, placementdecisions]
    verbs: [get, list, watch]
  {{- with include "work-hub.addonManagerRules" . }}
  {{- trim . | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- with include "work-hub.fleetRules" . }}
  {{- trim . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubework:work-controllers
  labels: {{- include "work-hub.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubework:work-controllers
subjects: {{- include "work-hub.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: work-controllers
  {{- include "work-hub.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [work-webhook-lock]
    verbs: [get, watch, update]
  # RBAC cannot limit creation by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: work-controllers
  {{- include "work-hub.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: work-controllers
subjects: {{- include "work-hub.subjects" . | nindent 2 }}
{{- end }}

{{- if include "work-hub.hasControllers" . }}
{{ include "work-hub.forControllers" (dict "root" . "name" "work-hub.controllersRbac") }}
{{- end }}
