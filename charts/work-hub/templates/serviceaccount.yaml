{{- define "work-hub.account" -}}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "work-hub.serviceAccount" . }}
  {{- include "work-hub.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{ include "work-hub.account" . }}
{{- if include "work-hub.hasControllers" . }}
---
{{ include "work-hub.forControllers" (dict "root" . "name" "work-hub.account") }}
{{- end }}
