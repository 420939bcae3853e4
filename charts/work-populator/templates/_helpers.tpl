{{- define "work-populator.labels" -}}
{{- $ours := dict "app.kubernetes.io/part-of" "kubework" "app.kubernetes.io/managed-by" .Release.Service }}
{{- merge (dict "app.kubernetes.io/name" "work-populator") (.Values.commonLabels | default dict) $ours | toYaml }}
{{- end }}

{{- define "work-populator.metadata" -}}
name: work-populator
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "work-populator.labels" . | nindent 2 }}
{{- end }}

{{- define "work-populator.subjects" -}}
- kind: ServiceAccount
  name: work-populator
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
