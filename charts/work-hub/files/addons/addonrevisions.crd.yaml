# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addonrevisions.kubework.dev
spec:
  group: kubework.dev
  names:
    kind: AddOnRevision
    plural: addonrevisions
    singular: addonrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One revision of a TemplatedAddOn, which clusters keep until their turn.
        properties:
          spec:
            description: All of a TemplatedAddOn that shapes its works, at one time.
            properties:
              appliesDeploymentConfig:
                description: Whether it had the annotation kubework.dev/apply-deployment-config.
                type: boolean
              number:
                description: Its place in the history. It rises when the revision is current again.
                format: int64
                type: integer
              template:
                description: The TemplatedAddOn's spec, without its description and its selector.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - number
            - template
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
