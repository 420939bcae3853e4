{{- $clusterName := required "clusterName is required: this cluster's namespace on the hub" .Values.clusterName -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  # The name is fixed so that Helm refuses a second agent here: the two would share one Lease.
  name: work-agent
  {{- include "work-agent.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "work-agent.selector" . | nindent 6 }}
  template:
    metadata: {{- include "work-agent.podMetadata" . | nindent 6 }}
    spec:
      {{- include "work-agent.pod" . | nindent 6 }}
      {{- with .Values.hostAliases }}
      hostAliases: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          command: [/work-agent]
          args:
            - --spoke-cluster-name={{ $clusterName }}
            - {{ printf "--agent-id=%s" (.Values.agentId | default (printf "%s.%s" .Release.Namespace $clusterName)) | quote }}
            {{- if include "work-agent.usesBroker" . }}
            - --workload-source-driver=grpc
            - --workload-source-config=/etc/kubework/hub/config.yaml
            {{- with .Values.hub.clientId }}
            - {{ printf "--cloudevents-client-id=%s" . | quote }}
            {{- end }}
            {{- else }}
            - --workload-source-config=/etc/kubework/hub/kubeconfig
            - --hub-token-secret=work-agent-hub-token
            {{- end }}
            {{- if .Values.hosted.enabled }}
            - --spoke-kubeconfig=/etc/kubework/spoke/kubeconfig
            {{- end }}
            {{- if (.Values.heartbeat).enabled }}
            - --heartbeat
            {{- end }}
            - --listen=:{{ .Values.port }}
            {{- with .Values.statusSyncInterval }}
            - --status-sync-interval={{ . }}
            {{- end }}
            {{- with .Values.maxJsonRawLength }}
            - --max-json-raw-length={{ int64 . }}
            {{- end }}
            {{- with .Values.evictionGracePeriod }}
            - --appliedmanifestwork-eviction-grace-period={{ . }}
            {{- end }}
            {{- include "work-agent.commonArgs" . | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          {{- include "work-agent.container" . | nindent 10 }}
          volumeMounts:
            - {name: hub, mountPath: /etc/kubework/hub, readOnly: true}
            {{- if .Values.hosted.enabled }}
            - {name: spoke, mountPath: /etc/kubework/spoke, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: hub
          secret:
            secretName: {{ quote .Values.hub.secretName }}
        {{- if .Values.hosted.enabled }}
        - name: spoke
          secret:
            secretName: {{ quote .Values.hosted.secretName }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
