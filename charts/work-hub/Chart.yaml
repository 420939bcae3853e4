apiVersion: v2
name: work-hub
description: The ManifestWork CRD and admission webhook for a hub cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [manifestwork, multicluster, open-cluster-management]
