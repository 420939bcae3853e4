{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: work-webhook
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "work-hub.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    # No selector can name the API server, so anyone may reach the webhook.
    - ports:
        - port: webhook
    - ports:
        - port: metrics
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
