# A claim that starts as a clone of the claim `golden`, which is on the cluster already.
apiVersion: cdi.kubevirt.io/v1beta1
kind: VolumeCloneSource
metadata:
  namespace: default
  name: golden
spec:
  source:
    kind: PersistentVolumeClaim
    name: golden
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  namespace: default
  name: test-data
  annotations:
    # Where the class waits for a first consumer, this clones it without one.
    cdi.kubevirt.io/storage.bind.immediate.requested: "true"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
  dataSourceRef:
    apiGroup: cdi.kubevirt.io
    kind: VolumeCloneSource
    name: golden
