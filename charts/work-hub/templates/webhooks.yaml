{{- range $verb, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: kubework
  labels: {{- include "work-hub.labels" $ | nindent 4 }}
  {{- if eq $.Values.certificates.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/work-webhook
  {{- end }}
webhooks:
  {{- range $resource, $version := dict "manifestwork" "v1" "manifestworkreplicaset" "v1alpha1" }}
  {{- $path := printf "/%s-work-open-cluster-management-io-%s-%s" $verb $version $resource }}
  - name: {{ $resource }}s.{{ $verb }}.kubework.dev
    clientConfig: {{- include "work-hub.clientConfig" (dict "root" $ "path" $path) | nindent 6 }}
    rules:
      - apiGroups: [work.open-cluster-management.io]
        apiVersions: [{{ $version }}]
        resources: [{{ $resource }}s]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: {{ $.Values.admission.timeoutSeconds }}
  {{- end }}
  {{- $fleet := dict }}
  {{- if and ($.Values.placement).enabled (eq $verb "validate") }}
  {{- $fleet = dict "placement" "v1beta1" "managedclustersetbinding" "v1beta2" "managedcluster" "v1" }}
  {{- else if and ($.Values.liveness).enabled (eq $verb "mutate") }}
  {{- $fleet = dict "managedcluster" "v1" }}
  {{- end }}
  {{- range $resource, $version := $fleet }}
  {{- $path := printf "/%s-cluster-open-cluster-management-io-%s-%s" $verb $version $resource }}
  - name: {{ $resource }}s.{{ $verb }}.kubework.dev
    clientConfig: {{- include "work-hub.clientConfig" (dict "root" $ "path" $path) | nindent 6 }}
    rules:
      - apiGroups: [cluster.open-cluster-management.io]
        apiVersions: [{{ $version }}]
        resources: [{{ $resource }}s]
        operations: [CREATE, UPDATE]
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: {{ $.Values.admission.timeoutSeconds }}
  {{- end }}
  {{- if and $.Values.addons.enabled (eq $verb "validate") }}
  - name: templatedaddons.validate.kubework.dev
    clientConfig: {{- include "work-hub.clientConfig" (dict "root" $ "path" "/validate-kubework-dev-v1alpha1-templatedaddon") | nindent 6 }}
    rules:
      - apiGroups: [kubework.dev]
        apiVersions: [v1alpha1]
        resources: [templatedaddons]
        operations: [CREATE, UPDATE, DELETE]
        scope: Cluster
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: {{ $.Values.admission.timeoutSeconds }}
  {{- end }}
{{- end }}
