# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustermanagementaddons.addon.open-cluster-management.io
spec:
  group: addon.open-cluster-management.io
  names:
    kind: ClusterManagementAddOn
    plural: clustermanagementaddons
    shortNames:
    - cma
    - cmas
    singular: clustermanagementaddon
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An add-on that clusters can have.
        properties:
          spec:
            description: What holds for an add-on on every cluster.
            properties:
              addOnConfiguration:
                description: An older way to name a config, which is stored and not read.
                properties:
                  crName:
                    description: The config's name.
                    type: string
                  crdName:
                    description: The config's CRD.
                    type: string
                  lastObservedGeneration:
                    format: int64
                    type: integer
                type: object
              addOnMeta:
                description: What people call it.
                properties:
                  description:
                    description: What it is for.
                    type: string
                  displayName:
                    description: A short name.
                    type: string
                type: object
              installStrategy:
                description: A `type` of `Manual`, or of `Placements`, with its `placements`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              supportedConfigs:
                description: The types of config that the add-on reads.
                items:
                  description: A config for an add-on to use.
                  properties:
                    defaultConfig:
                      description: The config for clusters that name none of this type.
                      properties:
                        name:
                          description: Its name.
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace; empty if its type has none.
                          type: string
                      required:
                      - name
                      type: object
                    group:
                      default: ""
                      description: Its API group; empty for the core group.
                      type: string
                    resource:
                      description: Its plural.
                      minLength: 1
                      type: string
                  required:
                  - resource
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - group
                - resource
                x-kubernetes-list-type: map
            type: object
          status:
            description: The configs that an add-on's clusters start from.
            properties:
              defaultconfigReferences:
                description: The default configs, with their hashes.
                items:
                  description: A default config.
                  properties:
                    desiredConfig:
                      description: Where it is, and its hash.
                      properties:
                        name:
                          description: Its name.
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace; empty if its type has none.
                          type: string
                        specHash:
                          description: The SHA-256 of its contents; empty while it does not exist.
                          type: string
                      required:
                      - name
                      type: object
                    group:
                      description: Its API group; empty for the core group.
                      type: string
                    resource:
                      description: Its plural.
                      minLength: 1
                      type: string
                  required:
                  - resource
                  type: object
                type: array
              installProgressions:
                description: How far each placement has got.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: An add-on that clusters can have.
        properties:
          spec:
            description: What holds for an add-on on every cluster.
            properties:
              addOnMeta:
                description: What people call it.
                properties:
                  description:
                    description: What it is for.
                    type: string
                  displayName:
                    description: A short name.
                    type: string
                type: object
              defaultConfigs:
                description: The config of each type for clusters that name none of their own.
                items:
                  description: A config for an add-on to use.
                  properties:
                    group:
                      default: ""
                      description: Its API group; empty for the core group.
                      type: string
                    name:
                      description: Its name.
                      minLength: 1
                      type: string
                    namespace:
                      description: Its namespace; empty if its type has none.
                      type: string
                    resource:
                      description: Its plural.
                      minLength: 1
                      type: string
                  required:
                  - name
                  - resource
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - group
                - resource
                x-kubernetes-list-type: map
              installStrategy:
                description: A `type` of `Manual`, or of `Placements`, with its `placements`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: The configs that an add-on's clusters start from.
            properties:
              defaultConfigReferences:
                description: The default configs, with their hashes.
                items:
                  description: A default config.
                  properties:
                    desiredConfig:
                      description: Where it is, and its hash.
                      properties:
                        name:
                          description: Its name.
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace; empty if its type has none.
                          type: string
                        specHash:
                          description: The SHA-256 of its contents; empty while it does not exist.
                          type: string
                      required:
                      - name
                      type: object
                    group:
                      description: Its API group; empty for the core group.
                      type: string
                    resource:
                      description: Its plural.
                      minLength: 1
                      type: string
                  required:
                  - resource
                  type: object
                type: array
              installProgressions:
                description: How far each placement has got.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
