{{/* The Deployment that a context is about: see work-hub.forControllers. */}}
{{- define "work-hub.name" -}}
{{ .component | default "work-webhook" }}
{{- end }}

{{- define "work-hub.selector" -}}
app.kubernetes.io/name: {{ include "work-hub.name" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "work-hub.labels" -}}
{{- $ours := dict
  "app.kubernetes.io/part-of" "kubework"
  "app.kubernetes.io/version" (replace "+" "_" .Chart.AppVersion)
  "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge (include "work-hub.selector" . | fromYaml) (.Values.commonLabels | default dict) $ours | toYaml }}
{{- end }}

{{/* The namespace and labels of a namespaced object. */}}
{{- define "work-hub.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "work-hub.labels" . | nindent 2 }}
{{- end }}

{{- define "work-hub.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "work-hub.name" .) | quote }}
{{- end }}

{{- define "work-hub.subjects" -}}
- kind: ServiceAccount
  name: {{ include "work-hub.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/*
The CRD in the file .path, unless the cluster has one that is not this release's. As a template it
is upgraded with the chart; the annotations keep it, and so every object of its kind, on removal.
*/}}
{{- define "work-hub.crd" -}}
{{- $crd := .root.Files.Get .path | fromYaml }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := list
  (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live)
  (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) }}
{{- if or (not $live) (deepEqual $owner (list .root.Release.Namespace .root.Release.Name)) }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $metadata := dict "annotations" $keep "labels" (include "work-hub.labels" .root | fromYaml) }}
{{- merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
{{- end }}

{{/* How the API server reaches the route .path. A self-managed webhook adds the caBundle itself. */}}
{{- define "work-hub.clientConfig" -}}
service:
  name: work-webhook
  namespace: {{ .root.Release.Namespace | quote }}
  port: {{ .root.Values.service.port }}
  path: {{ .path }}
{{- with .root.Values.certificates }}
{{- if eq .source "secret" }}
caBundle: {{ required "certificates.secret.caBundle is required with certificates.source=secret" .secret.caBundle | b64enc }}
{{- end }}
{{- end }}
{{- end }}
