# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appliedmanifestworks.work.open-cluster-management.io
spec:
  group: work.open-cluster-management.io
  names:
    kind: AppliedManifestWork
    plural: appliedmanifestworks
    singular: appliedmanifestwork
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.manifestWorkName
      name: Work
      type: string
    - jsonPath: .status.evictionStartTime
      name: Evicting
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          The record, on a managed cluster, of the objects that one ManifestWork put
          there.
        properties:
          spec:
            description: Which work this record belongs to.
            properties:
              agentID:
                description: The agent that looks after this record.
                type: string
              hubHash:
                description: The SHA-256 of the hub's server URL.
                type: string
              manifestWorkName:
                description: The work's name on the hub.
                type: string
            required:
            - hubHash
            - manifestWorkName
            type: object
          status:
            description: What the work has on this cluster.
            properties:
              appliedResources:
                description: >-
                  The work's objects. One whose manifest was removed stays listed until it is
                  gone.
                items:
                  description: One object on the managed cluster.
                  properties:
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The namespace; empty for a cluster-scoped object.
                      type: string
                    resource:
                      description: The lower-case plural.
                      type: string
                    uid:
                      description: >-
                        The object's UID. An object of this name with another UID is not the work's to
                        delete.
                      type: string
                    version:
                      description: The API version that it was applied in.
                      type: string
                  required:
                  - name
                  - resource
                  - version
                  type: object
                type: array
              evictionStartTime:
                description: >-
                  When the agent found the work missing from the hub. The record is deleted a
                  grace period later.
                format: date-time
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
