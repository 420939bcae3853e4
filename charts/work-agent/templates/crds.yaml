{{- if and .Values.crds.install (not .Values.hosted.enabled) }}
{{ include "work-agent.crd" (dict "root" . "path" "files/appliedmanifestworks.crd.yaml") }}
{{- end }}
