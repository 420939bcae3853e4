# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addondeploymentconfigs.addon.open-cluster-management.io
spec:
  group: addon.open-cluster-management.io
  names:
    kind: AddOnDeploymentConfig
    plural: addondeploymentconfigs
    singular: addondeploymentconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Settings for add-ons.
        properties:
          spec:
            description: Settings that an add-on reads when it renders its manifests.
            properties:
              agentInstallNamespace:
                description: The namespace that the add-on's agent runs in.
                maxLength: 63
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                type: string
              customizedVariables:
                description: Values whose meaning the add-on defines.
                items:
                  description: A named value.
                  properties:
                    name:
                      description: Letters, digits and underscores.
                      maxLength: 255
                      pattern: ^[a-zA-Z_][_a-zA-Z0-9]*$
                      type: string
                    value:
                      description: Any text.
                      maxLength: 1024
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              nodePlacement:
                description: A `nodeSelector` and `tolerations` for the agent's pods.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              proxyConfig:
                description: The agent's `httpProxy`, `httpsProxy`, `noProxy` and `caBundle`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              registries:
                description: Image registries to replace, each a `source` and its `mirror`.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resourceRequirements:
                description: The `resources` of the containers that each `containerID` matches.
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
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Settings for add-ons.
        properties:
          spec:
            description: Settings that an add-on reads when it renders its manifests.
            properties:
              agentInstallNamespace:
                description: The namespace that the add-on's agent runs in.
                maxLength: 63
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                type: string
              customizedVariables:
                description: Values whose meaning the add-on defines.
                items:
                  description: A named value.
                  properties:
                    name:
                      description: Letters, digits and underscores.
                      maxLength: 255
                      pattern: ^[a-zA-Z_][_a-zA-Z0-9]*$
                      type: string
                    value:
                      description: Any text.
                      maxLength: 1024
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              nodePlacement:
                description: A `nodeSelector` and `tolerations` for the agent's pods.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              proxyConfig:
                description: The agent's `httpProxy`, `httpsProxy`, `noProxy` and `caBundle`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              registries:
                description: Image registries to replace, each a `source` and its `mirror`.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              resourceRequirements:
                description: The `resources` of the containers that each `containerID` matches.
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
