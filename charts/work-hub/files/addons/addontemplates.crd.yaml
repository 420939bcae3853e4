# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addontemplates.addon.open-cluster-management.io
spec:
  group: addon.open-cluster-management.io
  names:
    kind: AddOnTemplate
    plural: addontemplates
    singular: addontemplate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A config that holds an add-on's manifests. Whoever writes one writes to its
          clusters.
        properties:
          spec:
            description: The agent of an add-on, and its identities.
            properties:
              addonName:
                description: The add-on that it is meant for.
                type: string
              agentSpec:
                description: A work's spec, in whose strings {{NAME}} stands for a variable.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              registration:
                description: The identities that its agent gets.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required:
            - addonName
            - agentSpec
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A config that holds an add-on's manifests. Whoever writes one writes to its
          clusters.
        properties:
          spec:
            description: The agent of an add-on, and its identities.
            properties:
              addonName:
                description: The add-on that it is meant for.
                type: string
              agentSpec:
                description: A work's spec, in whose strings {{NAME}} stands for a variable.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              registration:
                description: The identities that its agent gets.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required:
            - addonName
            - agentSpec
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
