# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: placements.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: Placement
    plural: placements
    singular: placement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].status
      name: Satisfied
      type: string
    - jsonPath: .status.conditions[?(@.type=="PlacementSatisfied")].reason
      name: Reason
      type: string
    - jsonPath: .status.numberOfSelectedClusters
      name: Clusters
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Selects clusters from the cluster sets that are bound to its namespace.
        properties:
          spec:
            description: Which clusters to select, and how to group them.
            properties:
              clusterSets:
                description: The bound sets to choose from. By default, all.
                items:
                  type: string
                type: array
              decisionStrategy:
                description: How the selected clusters are grouped, for a roll-out in stages.
                properties:
                  groupStrategy:
                    description: The groups.
                    properties:
                      clustersPerDecisionGroup:
                        description: "The most clusters in one group: a number, or a percentage of all that are selected."
                        pattern: ^((100|[1-9][0-9]{0,1})%|[1-9][0-9]*)$
                        x-kubernetes-int-or-string: true
                      decisionGroups:
                        description: >-
                          Each in turn takes the remaining clusters that it matches. The rest have no
                          group name.
                        items:
                          description: A named group of clusters.
                          properties:
                            groupClusterSelector:
                              description: Its clusters.
                              properties:
                                claimSelector:
                                  description: Over its status.clusterClaims, read as labels.
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                labelSelector:
                                  description: Over the ManagedCluster's labels.
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                              type: object
                            groupName:
                              description: Its name.
                              pattern: ^[a-zA-Z0-9][-A-Za-z0-9_.]{0,61}[a-zA-Z0-9]$
                              type: string
                          required:
                          - groupClusterSelector
                          - groupName
                          type: object
                        type: array
                    type: object
                type: object
              numberOfClusters:
                description: How many of the best clusters to select. By default, all that match.
                format: int32
                type: integer
              predicates:
                description: A cluster must meet one of these, if there are any.
                items:
                  description: One way for a cluster to qualify.
                  properties:
                    requiredClusterSelector:
                      description: All of its parts must hold.
                      properties:
                        celSelector:
                          description: Over the whole ManagedCluster.
                          properties:
                            celExpressions:
                              description: CEL over managedCluster. All must be true; an error is no match.
                              items:
                                type: string
                              type: array
                          type: object
                        claimSelector:
                          description: Over its status.clusterClaims, read as labels.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                          type: object
                        labelSelector:
                          description: Over the ManagedCluster's labels.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                      type: object
                  type: object
                type: array
              prioritizerPolicy:
                description: What makes a cluster better than another.
                properties:
                  configurations:
                    description: Scores, and their weights.
                    items:
                      description: A score and its weight.
                      properties:
                        scoreCoordinate:
                          description: Which score.
                          properties:
                            addOn:
                              description: A value in each cluster's AddOnPlacementScore.
                              properties:
                                resourceName:
                                  description: The object's name, in each cluster's namespace.
                                  type: string
                                scoreName:
                                  description: The value's name.
                                  type: string
                              required:
                              - resourceName
                              - scoreName
                              type: object
                            builtIn:
                              description: Steady, Balance, ResourceAllocatableCPU or ResourceAllocatableMemory.
                              type: string
                            type:
                              default: BuiltIn
                              description: Where it comes from.
                              enum:
                              - BuiltIn
                              - AddOn
                              type: string
                          type: object
                        weight:
                          default: 1
                          description: What it is multiplied by.
                          format: int32
                          maximum: 10.0
                          minimum: -10.0
                          type: integer
                      required:
                      - scoreCoordinate
                      type: object
                    type: array
                  mode:
                    description: >-
                      Additive, the default, starts from Steady and Balance with a weight of 1. Exact
                      starts from nothing.
                    type: string
                type: object
              scoreRateLimit:
                description: Ignored.
                type: string
              sortBy:
                description: Ignored.
                type: string
              spreadPolicy:
                description: Ignored.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tolerations:
                description: The taints that do not keep a cluster from being selected.
                items:
                  description: Lets clusters with some taints be selected.
                  properties:
                    effect:
                      description: What a taint does.
                      enum:
                      - NoSelect
                      - PreferNoSelect
                      - NoSelectIfNew
                      type: string
                    key:
                      description: The taint's key. With none, and Exists, every taint is meant.
                      type: string
                    operator:
                      description: Equal, which is the default, or Exists.
                      type: string
                    tolerationSeconds:
                      description: For how long after the taint was added. By default, for ever.
                      format: int64
                      type: integer
                    value:
                      description: The taint's value, under Equal.
                      type: string
                  type: object
                type: array
            type: object
          status:
            description: What a Placement has selected.
            properties:
              conditions:
                description: Whether it is satisfied, and whether it is misconfigured.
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
              decisionGroups:
                description: Its groups, in order.
                items:
                  description: One group of a Placement's decisions.
                  properties:
                    clusterCount:
                      default: 0
                      description: How many clusters those hold.
                      format: int32
                      type: integer
                    decisionGroupIndex:
                      default: 0
                      description: Its index, from 0.
                      format: int32
                      type: integer
                    decisionGroupName:
                      description: Its name, which may be empty.
                      type: string
                    decisions:
                      description: The names of its PlacementDecisions.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              lastScoreUpdateTime:
                description: Not written by kubework.
                format: date-time
                type: string
              numberOfSelectedClusters:
                description: How many clusters it has selected.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
