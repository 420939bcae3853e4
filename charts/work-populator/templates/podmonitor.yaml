{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: work-populator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) (.Values.podMonitor.labels | default dict) (include "work-populator.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: work-populator
  podMetricsEndpoints:
    # The namespace in a metric is its claim's.
    - {port: metrics, honorLabels: true}
{{- end }}
