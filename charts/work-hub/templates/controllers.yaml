{{- define "work-hub.controllers" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: work-controllers
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "work-hub.selector" . | nindent 6 }}
  template:
    metadata: {{- include "work-hub.podMetadata" . | nindent 6 }}
    spec:
      {{- include "work-hub.pod" . | nindent 6 }}
      containers:
        - name: controllers
          command: [/work-webhook, controllers]
          args:
            {{- if .Values.addons.enabled }}
            - --addons
            - {{ printf "--populator-image=%s" (include "work-hub.image" .) | quote }}
            {{- if .Values.addons.manager }}
            - --addon-manager
            {{- end }}
            {{- end }}
            {{- with include "work-hub.fleetArgs" . }}
            {{- trim . | nindent 12 }}
            {{- end }}
            {{- if (.Values.placement).enabled }}
            - --feature-gates=DefaultClusterSet=true
            {{- end }}
            {{- if .Values.featureGates.CleanUpCompletedManifestWork }}
            - --feature-gates=CleanUpCompletedManifestWork=true
            {{- end }}
            {{- include "work-hub.commonArgs" . | nindent 12 }}
          ports:
            - {name: probes, containerPort: {{ .Values.ports.probes }}}
            - {name: metrics, containerPort: {{ .Values.ports.metrics }}}
          {{- include "work-hub.container" . | nindent 10 }}
      {{- with .Values.extraVolumes }}
          volumeMounts: {{- toYaml ($.Values.extraVolumeMounts | default list) | nindent 12 }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

{{- $account := include "work-hub.forControllers" (dict "root" . "name" "work-hub.serviceAccount") }}
{{- if and (include "work-hub.hasControllers" .) (eq $account (include "work-hub.serviceAccount" .)) }}
{{- fail "controllers.serviceAccount.name must differ from serviceAccount.name, or admission could write works" }}
{{- end }}
{{- if include "work-hub.hasControllers" . }}
{{ include "work-hub.forControllers" (dict "root" . "name" "work-hub.controllers") }}
{{- end }}
