{{/*
The CRDs whose conversion this release answers for, separated by spaces. They outlive the switch,
and `helm template` cannot tell whether they exist, so they are named with add-ons off too. The webhook
leaves alone a CRD that another service converts.
*/}}
{{- define "work-hub.convertedCrds" -}}
{{- range list "clustermanagementaddons" "managedclusteraddons" }}
{{- $name := printf "%s.addon.open-cluster-management.io" . }}
{{- $ours := include "work-hub.crd" (dict "root" $ "path" (printf "files/addons/%s.crd.yaml" .)) }}
{{- if and $ours (or $.Values.crds.install (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name)) }} {{ $name }}{{ end }}
{{- end }}
{{- end }}
