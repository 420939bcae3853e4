# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: volumeclonesources.cdi.kubevirt.io
spec:
  group: cdi.kubevirt.io
  names:
    kind: VolumeCloneSource
    plural: volumeclonesources
    singular: volumeclonesource
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          Fills each claim whose dataSourceRef names it with a clone of a claim or a
          snapshot.
        properties:
          spec:
            description: What to clone, and how.
            properties:
              preallocation:
                description: Whether a copy fills the holes of sparse files.
                type: boolean
              priorityClassName:
                description: The priority class of the pods that make the clone.
                type: string
              source:
                description: A PersistentVolumeClaim or a VolumeSnapshot in the same namespace.
                properties:
                  apiGroup:
                    description: Empty for a claim, and snapshot.storage.k8s.io for a snapshot.
                    type: string
                  kind:
                    description: PersistentVolumeClaim or VolumeSnapshot.
                    type: string
                  name:
                    description: Its name.
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - source
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
