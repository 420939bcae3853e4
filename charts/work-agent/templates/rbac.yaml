{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: work-agent
  {{- include "work-agent.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [work-agent-lock]
    verbs: [get, watch, update]
  # RBAC cannot limit creation by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [work-agent-hub-token]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: work-agent
  {{- include "work-agent.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: work-agent
subjects: {{- include "work-agent.subjects" . | nindent 2 }}
{{- if not .Values.hosted.enabled }}
{{- $prefix := printf "kubework:%s:work-agent" .Release.Namespace }}
---
# What the agent needs whatever its works hold.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}
  labels: {{- include "work-agent.labels" . | nindent 4 }}
rules:
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks/status, appliedmanifestworks/finalizers]
    verbs: [update, patch]
  # To check what a work's executor may do.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if (.Values.heartbeat).enabled }}
  # To tell the hub of the cluster's capacity and claims.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [clusterclaims]
    verbs: [list]
  {{- end }}
  {{- if .Values.rbac.executors }}
  # To notice at once when an executor's rights change.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [list, watch]
  # To try a work's roles and bindings as its executor, which stops escalation.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $prefix }}
  labels: {{- include "work-agent.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $prefix }}
subjects: {{- include "work-agent.subjects" . | nindent 2 }}
{{- if .Values.rbac.rules }}
---
# What works may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}:workloads
  labels: {{- include "work-agent.labels" . | nindent 4 }}
rules: {{- toYaml .Values.rbac.rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $prefix }}:workloads
  labels: {{- include "work-agent.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $prefix }}:workloads
subjects: {{- include "work-agent.subjects" . | nindent 2 }}
{{- end }}
{{- range .Values.rbac.clusterRoles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ printf "%s:role:%s" $prefix . | quote }}
  labels: {{- include "work-agent.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote . }}
subjects: {{- include "work-agent.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
