{{/*
The CRDs whose conversion this release answers for, separated by spaces. They outlive the switch,
so their caBundles are kept current even after add-ons are turned off.
*/}}
{{- define "work-hub.convertedCrds" -}}
{{- range list "clustermanagementaddons" "managedclusteraddons" }}
{{- $name := printf "%s.addon.open-cluster-management.io" . }}
{{- $ours := include "work-hub.crd" (dict "root" $ "path" (printf "files/addons/%s.crd.yaml" .)) }}
{{- $installing := and $.Values.addons.enabled $.Values.crds.install }}
{{- if and $ours (or $installing (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name)) }} {{ $name }}{{ end }}
{{- end }}
{{- end }}
