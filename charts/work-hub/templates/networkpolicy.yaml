{{- define "work-hub.networkPolicy" -}}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "work-hub.name" . }}
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "work-hub.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    {{- if not .component }}
    # No selector can name the API server, so anyone may reach the webhook.
    - ports:
        - port: webhook
    {{- end }}
    - ports:
        - port: metrics
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{ include "work-hub.networkPolicy" . }}
{{- if include "work-hub.hasControllers" . }}
---
{{ include "work-hub.forControllers" (dict "root" . "name" "work-hub.networkPolicy") }}
{{- end }}
