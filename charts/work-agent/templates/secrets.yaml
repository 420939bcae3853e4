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
---
# The agent keeps its renewed token for the hub here. Stating no data leaves that alone on upgrades.
apiVersion: v1
kind: Secret
metadata:
  name: work-agent-hub-token
  {{- include "work-agent.metadata" . | nindent 2 }}
type: Opaque
