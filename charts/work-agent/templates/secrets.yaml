{{- /* Otherwise the agent would apply another cluster's works to this one. */}}
{{- if and .Values.hosted.kubeconfig (not .Values.hosted.enabled) }}
{{- fail "hosted.kubeconfig is set, so set hosted.enabled=true as well" }}
{{- end }}
{{- range list .Values.hub .Values.hosted }}
{{- if .kubeconfig }}
{{- if not (contains "clusters" (replace "\x00" "" .kubeconfig)) }}
{{- fail (printf "the value for the Secret %s is not a kubeconfig; pass the file with --set-file, not --set" .secretName) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote .secretName }}
  {{- include "work-agent.metadata" $ | nindent 2 }}
type: Opaque
data:
  kubeconfig: {{ b64enc .kubeconfig }}
{{- end }}
{{- end }}
