# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placementdecisions.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: PlacementDecision
    plural: placementdecisions
    singular: placementdecision
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: One page of the clusters that a Placement has selected.
        properties:
          status:
            description: One page of the clusters that a Placement has selected.
            properties:
              decisions:
                description: At most 100, except while a cluster moves between pages.
                items:
                  description: A selected cluster.
                  properties:
                    clusterName:
                      description: Its name.
                      type: string
                    reason:
                      description: Empty.
                      type: string
                    score:
                      description: Not written by kubework.
                      format: int64
                      type: integer
                  required:
                  - clusterName
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
