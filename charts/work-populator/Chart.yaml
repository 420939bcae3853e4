apiVersion: v2
name: work-populator
description: The populator that fills claims with clones of other claims or of snapshots
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [volume-populator, clone, storage]
