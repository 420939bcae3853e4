{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/volumeclonesources.crd.yaml" | fromYaml }}
{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- /* CDI's own is left alone. Ours stays on removal, and so does every object of its kind. */}}
{{- if or (not $live) (eq (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live) .Release.Namespace) }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{ merge $crd (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}
