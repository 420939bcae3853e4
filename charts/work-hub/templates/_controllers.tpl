{{/* Not empty if the release runs any controller. */}}
{{- define "work-hub.hasControllers" -}}
{{- if or .Values.featureGates.CleanUpCompletedManifestWork .Values.addons.enabled (include "work-hub.fleetArgs" .) }}true{{ end }}
{{- end }}

{{/* The flags of the fleet controllers that are on. The values are absent after `helm upgrade --reuse-values`. */}}
{{- define "work-hub.fleetArgs" -}}
{{- range $flag, $value := dict "replica-sets" .Values.replicaSets "placement" .Values.placement "liveness" .Values.liveness }}
{{- if ($value).enabled }}
- --{{ $flag }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Renders the template .name as if the chart's values were the controllers'. They have none of their
own after `helm upgrade --reuse-values` from a release without them.
*/}}
{{- define "work-hub.forControllers" -}}
{{- $own := .root.Values.controllers | default dict }}
{{- $values := deepCopy .root.Values }}
{{- $_ := set $values "replicas" ($own.replicas | default $values.replicas) }}
{{- $_ := set $values "resources" ($own.resources | default $values.resources) }}
{{- $_ := set $values "serviceAccount" (mergeOverwrite (dict "create" true) ($own.serviceAccount | default dict)) }}
{{- /* Rules about other pods were written with the webhook's in mind, and could keep these from every node. */}}
{{- $_ := set $values "affinity" (pick ($values.affinity | default dict) "nodeAffinity") }}
{{- $_ := unset $values "topologySpreadConstraints" }}
{{- $context := dict "Files" .root.Files "Values" $values "Release" .root.Release "Chart" .root.Chart "component" "work-controllers" }}
{{- include .name $context }}
{{- end }}
