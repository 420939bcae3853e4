apiVersion: v2
name: work-agent
description: The agent that applies a hub's ManifestWorks to this cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [manifestwork, multicluster, open-cluster-management]
