{{- $selfManaged := eq .Values.certificates.source "self-managed" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubework:work-webhook
  labels: {{- include "work-hub.labels" . | nindent 4 }}
rules:
  # To check that a work's author may use its executor.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if $selfManaged }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [kubework]
    verbs: [get, list, watch, patch]
  {{- with include "work-hub.convertedCrds" . | splitList " " | compact }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: {{ toJson . }}
    verbs: [get, list, watch, patch]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubework:work-webhook
  labels: {{- include "work-hub.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubework:work-webhook
subjects: {{- include "work-hub.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: work-webhook
  {{- include "work-hub.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if $selfManaged }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [work-webhook-certificates]
    verbs: [get, list, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: work-webhook
  {{- include "work-hub.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: work-webhook
subjects: {{- include "work-hub.subjects" . | nindent 2 }}
