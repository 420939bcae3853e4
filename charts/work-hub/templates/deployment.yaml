{{- $certificates := .Values.certificates }}
{{- $selfManaged := eq $certificates.source "self-managed" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: work-webhook
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      # On the host's network, a new pod may have to wait for an old one's ports.
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
      maxSurge: 1
  selector:
    matchLabels: {{- include "work-hub.selector" . | nindent 6 }}
  template:
    metadata: {{- include "work-hub.podMetadata" . | nindent 6 }}
    spec:
      {{- include "work-hub.pod" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - name: webhook
          command: [/work-webhook]
          args:
            - --port={{ .Values.ports.webhook }}
            - --enforce={{ .Values.admission.enforce }}
            - --shutdown-delay={{ .Values.shutdownDelay }}
            - --tls-min-version={{ .Values.tls.minVersion }}
            {{- with .Values.tls.cipherSuites }}
            - {{ printf "--tls-cipher-suites=%s" (join "," .) | quote }}
            {{- end }}
            {{- range $gate, $on := omit .Values.featureGates "CleanUpCompletedManifestWork" }}
            - --feature-gates={{ $gate }}={{ $on }}
            {{- end }}
            {{- with include "work-hub.fleetArgs" . }}
            - --admission-only
            {{- trim . | nindent 12 }}
            {{- end }}
            {{- if $selfManaged }}
            - --certificate-secret=work-webhook-certificates
            - --certificate-host=work-webhook.{{ .Release.Namespace }}.svc
            - --certificate-validity={{ $certificates.selfManaged.validity }}
            - --certificate-overlap={{ $certificates.selfManaged.overlap }}
            - --inject-ca-into=mutating/kubework
            - --inject-ca-into=validating/kubework
            {{- range include "work-hub.convertedCrds" . | splitList " " | compact }}
            - --inject-ca-into=crd/{{ . }}
            {{- end }}
            {{- else }}
            - --certdir=/etc/kubework/tls
            {{- end }}
            {{- include "work-hub.commonArgs" . | nindent 12 }}
          ports:
            {{- range $name, $port := .Values.ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}}
            {{- end }}
          {{- include "work-hub.container" . | nindent 10 }}
      {{- if or (not $selfManaged) .Values.extraVolumes }}
          volumeMounts:
            {{- if not $selfManaged }}
            - {name: tls, mountPath: /etc/kubework/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if eq $certificates.source "secret" }}
        - name: tls
          secret:
            secretName: {{ required "certificates.secret.name is required with certificates.source=secret" $certificates.secret.name | quote }}
        {{- else if not $selfManaged }}
        - name: tls
          secret:
            secretName: work-webhook-tls
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
