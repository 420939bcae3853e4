{{- define "work-hub.monitor" -}}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "work-hub.name" . }}-metrics
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "work-hub.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "work-hub.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) (.Values.serviceMonitor.labels | default dict) (include "work-hub.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "work-hub.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- end }}

{{ include "work-hub.monitor" . }}
{{- if include "work-hub.hasControllers" . }}
---
{{ include "work-hub.forControllers" (dict "root" . "name" "work-hub.monitor") }}
{{- end }}
