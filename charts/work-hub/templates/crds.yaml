{{- if .Values.crds.install }}
{{ include "work-hub.crd" (dict "root" . "path" "files/manifestworks.crd.yaml") }}
{{- end }}
