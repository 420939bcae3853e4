# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workrevisions.kubework.dev
spec:
  group: kubework.dev
  names:
    kind: WorkRevision
    plural: workrevisions
    singular: workrevision
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.number
      name: Number
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One revision of a ManifestWorkReplicaSet, which can be put back.
        properties:
          spec:
            description: |-
              A set's template and options at one time.

              It is no ControllerRevision, since the `view` role may read those, and a template can hold Secrets.
            properties:
              number:
                description: Its place in the history. It rises when the revision is current again.
                format: int64
                type: integer
              options:
                additionalProperties:
                  type: string
                description: Those of the set's annotations that are a part of a revision.
                type: object
              template:
                description: The set's manifestWorkTemplate.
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
