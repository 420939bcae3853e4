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


{{/* What the controllers may do in the place of Open Cluster Management's addon-manager. */}}
{{- define "work-hub.addonManagerRules" -}}
{{- if .Values.addons.manager }}
- apiGroups: [addon.open-cluster-management.io]
  resources: [addontemplates]
  verbs: [list, watch]
# An AddOnTemplate can name an executor.
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [execute-as]
# To find what an add-on was granted, also once registration is off.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [list]
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [list, watch]
{{- if .Values.addons.registration }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles]
  verbs: [bind]
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests/approval, certificatesigningrequests/status]
  verbs: [patch]
- apiGroups: [certificates.k8s.io]
  resources: [signers]
  verbs: [approve, sign]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
{{- end }}
{{- end }}
{{- end }}
