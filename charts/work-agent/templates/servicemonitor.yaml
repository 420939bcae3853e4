{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: work-agent-metrics
  {{- include "work-agent.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "work-agent.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: work-agent
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) (.Values.serviceMonitor.labels | default dict) (include "work-agent.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "work-agent.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
