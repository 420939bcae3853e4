{{- if and (or .Values.addons.manager .Values.addons.registration) (not .Values.addons.enabled) }}
{{- fail "addons.manager and addons.registration need addons.enabled" }}
{{- end }}
{{- if .Values.addons.enabled }}
{{- /* Open Cluster Management can supply every CRD but kubework's own two. */}}
{{- $wanted := ternary "*" "{templatedaddons,addonrevisions}" .Values.crds.install }}
{{- range $path, $_ := .Files.Glob (printf "files/addons/%s.crd.yaml" $wanted) }}
{{- with include "work-hub.crd" (dict "root" $ "path" $path) | fromYaml }}
{{- if has .metadata.name (include "work-hub.convertedCrds" $ | splitList " ") }}
{{- /* The garbage collector watches the preferred version. Stored so, that needs no webhook, which may have gone. */}}
{{- range .spec.versions }}
{{- $_ := set . "storage" (eq .name "v1beta1") }}
{{- end }}
{{- $client := include "work-hub.clientConfig" (dict "root" $ "path" "/convert") | fromYaml }}
{{- $webhook := dict "clientConfig" $client "conversionReviewVersions" (list "v1") }}
{{- $_ := set .spec "conversion" (dict "strategy" "Webhook" "webhook" $webhook) }}
{{- if eq $.Values.certificates.source "cert-manager" }}
{{- $_ := set .metadata.annotations "cert-manager.io/inject-ca-from" (printf "%s/work-webhook" $.Release.Namespace) }}
{{- end }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
