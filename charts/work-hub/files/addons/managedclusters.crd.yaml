# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusters.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: ManagedCluster
    plural: managedclusters
    shortNames:
    - mcl
    - mcls
    singular: managedcluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A managed cluster. Its works and add-ons are in the namespace of the same name.
        properties:
          spec:
            description: How a cluster has joined the hub.
            properties:
              hubAcceptsClient:
                description: Whether the hub's administrator has accepted the cluster.
                type: boolean
              leaseDurationSeconds:
                description: How often a registration agent renews the cluster's lease.
                format: int32
                type: integer
              managedClusterClientConfigs:
                description: The addresses of the cluster's API server.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              taints:
                description: What keeps placements away from the cluster.
                items:
                  description: Keeps Placements that do not tolerate it away from a cluster.
                  properties:
                    effect:
                      description: What it does.
                      enum:
                      - NoSelect
                      - PreferNoSelect
                      - NoSelectIfNew
                      type: string
                    key:
                      description: Its key.
                      type: string
                    timeAdded:
                      description: When it was added.
                      format: date-time
                      type: string
                    value:
                      description: Its value.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
            type: object
          status:
            description: What a registration agent reports of its cluster.
            properties:
              allocatable:
                description: The resources that pods may use.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              capacity:
                description: The resources of all its nodes.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterClaims:
                description: Facts that the cluster states about itself, each a `name` and a `value`.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              conditions:
                description: Whether the cluster has joined, and is reachable.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation that this condition speaks of.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: The cause, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              managedNamespaces:
                description: The namespaces that its cluster sets maintain on it.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              version:
                description: Its version, under `kubernetes`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
