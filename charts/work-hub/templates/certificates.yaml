{{- if eq .Values.certificates.source "self-managed" }}
# The webhook fills this in. Stating no data leaves it alone on upgrades and GitOps syncs, and making
# it here spares the webhook the right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: work-webhook-certificates
  {{- include "work-hub.metadata" . | nindent 2 }}
type: Opaque
{{- else if eq .Values.certificates.source "cert-manager" }}
{{- $issuer := .Values.certificates.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: work-webhook
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  secretName: work-webhook-tls
  dnsNames: [work-webhook.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{- $issuer | default (dict "name" "work-webhook-ca") | toYaml | nindent 4 }}
{{- if not $issuer }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: work-webhook-self-signed
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
# A lasting CA with one key, so that the caBundle stays good while renewals reach the pods.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: work-webhook-ca
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  isCA: true
  commonName: work-webhook-ca
  secretName: work-webhook-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: work-webhook-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: work-webhook-ca
  {{- include "work-hub.metadata" . | nindent 2 }}
spec:
  ca: {secretName: work-webhook-ca}
{{- end }}
{{- end }}
