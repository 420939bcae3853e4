{{- /* Otherwise the agent would apply another cluster's works to this one. */}}
{{- if and .Values.hosted.kubeconfig (not .Values.hosted.enabled) }}
{{- fail "hosted.kubeconfig is set, so set hosted.enabled=true as well" }}
{{- end }}
{{- $hub := .Values.hub }}
{{- if and $hub.grpcConfig (not $hub.kubeconfig) (not (include "work-agent.usesBroker" .)) }}
{{- fail "hub.grpcConfig is set, so set hub.driver=grpc as well" }}
{{- end }}
{{- if and $hub.kubeconfig (not $hub.grpcConfig) (include "work-agent.usesBroker" .) }}
{{- fail "hub.driver is grpc, so set hub.grpcConfig, or clear hub.kubeconfig to use a Secret of your own" }}
{{- end }}
{{- if and $hub.grpcConfig (not (regexMatch "url[\"']?\\s*:" (replace "\x00" "" $hub.grpcConfig))) }}
{{- fail "hub.grpcConfig has no url; pass the file with --set-file, not --set" }}
{{- end }}
{{- range list $hub .Values.hosted }}
{{- if and .kubeconfig (not (contains "clusters" (replace "\x00" "" .kubeconfig))) }}
{{- fail (printf "the value for the Secret %s is not a kubeconfig; pass the file with --set-file, not --set" .secretName) }}
{{- end }}
{{- if or .kubeconfig .grpcConfig }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote .secretName }}
  {{- include "work-agent.metadata" $ | nindent 2 }}
type: Opaque
data:
  {{- with .kubeconfig }}
  kubeconfig: {{ b64enc . }}
  {{- end }}
  {{- with .grpcConfig }}
  config.yaml: {{ b64enc . }}
  {{- end }}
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
