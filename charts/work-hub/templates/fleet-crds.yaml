{{- $sets := (.Values.replicaSets).enabled }}
{{- $placement := (.Values.placement).enabled }}
{{- $wanted := list }}
{{- if .Values.crds.install }}
{{- if $sets }}{{ $wanted = append $wanted "fleet/manifestworkreplicasets" }}{{ end }}
{{- if or $sets $placement }}{{ $wanted = concat $wanted (list "fleet/placements" "fleet/placementdecisions") }}{{ end }}
{{- if $placement }}{{ $wanted = concat $wanted (list "fleet/managedclustersets" "fleet/managedclustersetbindings" "fleet/addonplacementscores") }}{{ end }}
{{- if and (include "work-hub.fleetArgs" .) (not .Values.addons.enabled) }}{{ $wanted = append $wanted "addons/managedclusters" }}{{ end }}
{{- end }}
{{- /* Open Cluster Management can supply every CRD but this one. */}}
{{- if $sets }}{{ $wanted = append $wanted "fleet/workrevisions" }}{{ end }}
{{- range $wanted }}
{{- with include "work-hub.crd" (dict "root" $ "path" (printf "files/%s.crd.yaml" .)) }}
---
{{ . }}
{{- end }}
{{- end }}
