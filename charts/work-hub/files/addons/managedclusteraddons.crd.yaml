# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedclusteraddons.addon.open-cluster-management.io
spec:
  group: addon.open-cluster-management.io
  names:
    kind: ManagedClusterAddOn
    plural: managedclusteraddons
    shortNames:
    - mca
    - mcas
    singular: managedclusteraddon
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ManifestApplied")].status
      name: Applied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Puts the add-on of this name on the cluster that this namespace is named after.
        properties:
          spec:
            description: How an add-on is set up on one cluster.
            properties:
              configs:
                description: Configs that replace the add-on's default ones of the same type.
                items:
                  description: A config for an add-on to use.
                  properties:
                    group:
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
              installNamespace:
                default: open-cluster-management-agent-addon
                description: The namespace that the add-on's agent runs in.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            type: object
          status:
            description: How an add-on is doing on one cluster.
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
              conditions:
                description: Whether it is registered, applied and available.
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
              configReferences:
                description: The configs in use.
                items:
                  description: A config in use.
                  properties:
                    desiredConfig:
                      description: The config to render with.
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
                    lastAppliedConfig:
                      description: The config that the cluster last applied.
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
                    lastObservedGeneration:
                      description: The desired config's generation.
                      format: int64
                      type: integer
                    name:
                      description: The desired config's name.
                      type: string
                    namespace:
                      description: The desired config's namespace.
                      type: string
                    resource:
                      description: Its plural.
                      minLength: 1
                      type: string
                  required:
                  - resource
                  type: object
                type: array
              healthCheck:
                description: How its health is judged.
                properties:
                  mode:
                    default: Lease
                    description: "`Lease`: by its agent's Lease. `Customized`: by its manager."
                    enum:
                    - Lease
                    - Customized
                    type: string
                type: object
              kubeClientDriver:
                description: How an agent proves who it is.
                enum:
                - csr
                - token
                type: string
              namespace:
                description: The namespace that its agent runs in.
                type: string
              registrations:
                description: The identities that its agent may ask the hub for.
                items:
                  description: One identity of an add-on's agent.
                  properties:
                    signerName:
                      description: The signer, such as `example.com/metrics`.
                      maxLength: 571
                      minLength: 5
                      type: string
                    subject:
                      description: Who the agent is.
                      properties:
                        groups:
                          description: The organizations.
                          items:
                            type: string
                          type: array
                        organizationUnit:
                          description: The organizational units; for a custom signer alone.
                          items:
                            type: string
                          type: array
                        user:
                          description: The common name.
                          type: string
                      type: object
                  required:
                  - signerName
                  type: object
                type: array
              relatedObjects:
                description: Objects that help to understand it.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              supportedConfigs:
                description: The types of config that it reads.
                items:
                  description: A type of config.
                  properties:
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
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ManifestApplied")].status
      name: Applied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Puts the add-on of this name on the cluster that this namespace is named after.
        properties:
          spec:
            description: How an add-on is set up on one cluster.
            properties:
              configs:
                description: Configs that replace the add-on's default ones of the same type.
                items:
                  description: A config for an add-on to use.
                  properties:
                    group:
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
            type: object
          status:
            description: How an add-on is doing on one cluster.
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
              conditions:
                description: Whether it is registered, applied and available.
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
              configReferences:
                description: The configs in use.
                items:
                  description: A config in use.
                  properties:
                    desiredConfig:
                      description: The config to render with.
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
                    lastAppliedConfig:
                      description: The config that the cluster last applied.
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
                    lastObservedGeneration:
                      description: The desired config's generation.
                      format: int64
                      type: integer
                    resource:
                      description: Its plural.
                      minLength: 1
                      type: string
                  required:
                  - resource
                  type: object
                type: array
              healthCheck:
                description: How its health is judged.
                properties:
                  mode:
                    default: Lease
                    description: "`Lease`: by its agent's Lease. `Customized`: by its manager."
                    enum:
                    - Lease
                    - Customized
                    type: string
                type: object
              namespace:
                description: The namespace that its agent runs in.
                type: string
              registrations:
                description: The identities that its agent may ask the hub for.
                items:
                  description: One identity of an add-on's agent.
                  properties:
                    customSigner:
                      description: A certificate from the add-on's own signer.
                      properties:
                        signerName:
                          description: The signer, such as `example.com/metrics`.
                          maxLength: 571
                          minLength: 5
                          type: string
                        subject:
                          description: Who the agent is.
                          properties:
                            groups:
                              description: The organizations.
                              items:
                                type: string
                              type: array
                            organizationUnits:
                              description: The organizational units; for a custom signer alone.
                              items:
                                type: string
                              type: array
                            user:
                              description: The common name.
                              type: string
                          type: object
                      required:
                      - signerName
                      type: object
                    kubeClient:
                      description: An identity for the hub's API server.
                      properties:
                        driver:
                          description: How an agent proves who it is.
                          enum:
                          - csr
                          - token
                          type: string
                        subject:
                          description: Who the agent is.
                          properties:
                            groups:
                              description: The organizations.
                              items:
                                type: string
                              type: array
                            organizationUnits:
                              description: The organizational units; for a custom signer alone.
                              items:
                                type: string
                              type: array
                            user:
                              description: The common name.
                              type: string
                          type: object
                      type: object
                    type:
                      description: Which of the other two fields applies.
                      enum:
                      - kubeClient
                      - customSigner
                      type: string
                  required:
                  - type
                  type: object
                type: array
              relatedObjects:
                description: Objects that help to understand it.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              supportedConfigs:
                description: The types of config that it reads.
                items:
                  description: A type of config.
                  properties:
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
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
