{{/* What the fleet controllers that are on may do. */}}
{{- define "work-hub.fleetRules" -}}
{{- if (.Values.replicaSets).enabled }}
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworkreplicasets]
  verbs: [get, list, watch, patch]
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworkreplicasets/status]
  verbs: [patch]
# Admission has checked that a set's author may use its executor.
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [get, list, watch, create, patch, delete, execute-as]
- apiGroups: [kubework.dev]
  resources: [workrevisions]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters, placements, placementdecisions]
  verbs: [get, list, watch]
{{- if dig "secrets" true .Values.replicaSets }}
# Nobody can grant a right that they lack, so this has watch too.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [create, patch]
{{- end }}
{{- end }}
{{- if (.Values.placement).enabled }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placements, managedclustersetbindings, addonplacementscores]
  verbs: [list, watch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placementdecisions]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [placements/status, placementdecisions/status, managedclustersets/status, managedclustersetbindings/status]
  verbs: [patch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclustersets]
  verbs: [list, watch, create]
# To put a cluster that names no set in the set default.
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters]
  verbs: [list, watch, patch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclustersets/join]
  resourceNames: [default]
  verbs: [create]
{{- end }}
{{- if (.Values.liveness).enabled }}
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters]
  verbs: [list, watch, patch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters/status]
  verbs: [patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [managed-cluster-lease]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end }}
{{- end }}
