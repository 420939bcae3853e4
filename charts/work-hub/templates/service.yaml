apiVersion: v1
kind: Service
metadata:
  name: work-webhook
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  selector: {{- include "work-hub.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
