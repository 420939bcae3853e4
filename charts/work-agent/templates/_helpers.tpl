{{- define "work-agent.selector" -}}
app.kubernetes.io/name: work-agent
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "work-agent.labels" -}}
{{- $ours := dict
  "app.kubernetes.io/part-of" "kubework"
  "app.kubernetes.io/version" (replace "+" "_" .Chart.AppVersion)
  "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge (include "work-agent.selector" . | fromYaml) (.Values.commonLabels | default dict) $ours | toYaml }}
{{- end }}

{{/* The namespace and labels of a namespaced object. */}}
{{- define "work-agent.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "work-agent.labels" . | nindent 2 }}
{{- end }}

{{- define "work-agent.usesBroker" -}}
{{- if eq (.Values.hub.driver | default "kube") "grpc" }}true{{ end }}
{{- end }}

{{- define "work-agent.serviceAccount" -}}
{{ .Values.serviceAccount.name | default "work-agent" | quote }}
{{- end }}

{{- define "work-agent.subjects" -}}
- kind: ServiceAccount
  name: {{ include "work-agent.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/*
The CRD in the file .path, unless the cluster has one that is not this release's. As a template it
is upgraded with the chart; the annotations keep it, and so every object of its kind, on removal.
*/}}
{{- define "work-agent.crd" -}}
{{- $crd := .root.Files.Get .path | fromYaml }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := list
  (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live)
  (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) }}
{{- if or (not $live) (deepEqual $owner (list .root.Release.Namespace .root.Release.Name)) }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $metadata := dict "annotations" $keep "labels" (include "work-agent.labels" .root | fromYaml) }}
{{- merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
{{- end }}
