# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: manifestworkreplicasets.work.open-cluster-management.io
spec:
  group: work.open-cluster-management.io
  names:
    kind: ManifestWorkReplicaSet
    plural: manifestworkreplicasets
    shortNames:
    - mwrs
    singular: manifestworkreplicaset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Stage
      type: string
    - jsonPath: .status.summary.total
      name: Updated
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rolls one ManifestWork out to each cluster that its Placements select.
        properties:
          spec:
            description: A work's spec, and the clusters that get it.
            properties:
              cascadeDeletionPolicy:
                default: Background
                description: Whether a deleted set stays until its works have gone.
                enum:
                - Background
                - Foreground
                type: string
              manifestWorkTemplate:
                description: The spec of each cluster's work.
                properties:
                  deleteOption:
                    description: What becomes of an object when its manifest or the whole work is removed.
                    properties:
                      propagationPolicy:
                        default: Foreground
                        description: >-
                          Foreground deletes every object, Orphan keeps every object, SelectivelyOrphan
                          keeps the listed ones.
                        enum:
                        - Foreground
                        - Orphan
                        - SelectivelyOrphan
                        type: string
                      selectivelyOrphans:
                        description: The objects to keep under SelectivelyOrphan.
                        properties:
                          orphaningRules:
                            description: Each rule names one object exactly; there are no wildcards.
                            items:
                              description: Names an object, in whichever API version.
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
                                  description: The lower-case plural, such as configmaps.
                                  type: string
                              required:
                              - name
                              - resource
                              type: object
                            type: array
                        type: object
                      ttlSecondsAfterFinished:
                        description: Delete the work this many seconds after its Complete condition turns True.
                        format: int64
                        type: integer
                    type: object
                  executor:
                    description: >-
                      An identity on the managed cluster whose permissions bound what this work may
                      do.
                    properties:
                      subject:
                        description: Who the executor is.
                        properties:
                          serviceAccount:
                            description: The service account on the managed cluster.
                            properties:
                              name:
                                description: Its name.
                                maxLength: 253
                                minLength: 1
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                type: string
                              namespace:
                                description: Its namespace.
                                maxLength: 253
                                minLength: 1
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)$
                                type: string
                            required:
                            - name
                            - namespace
                            type: object
                          type:
                            description: The kind of identity.
                            enum:
                            - ServiceAccount
                            type: string
                        required:
                        - type
                        type: object
                    type: object
                  manifestConfigs:
                    description: >-
                      Feedback, conditions and update strategies. Each comes from the first matching
                      entry that sets it.
                    items:
                      description: Settings for the objects that an identifier matches.
                      properties:
                        conditionRules:
                          description: Conditions to compute from the live object.
                          items:
                            description: Computes one condition from the live object.
                            properties:
                              celExpressions:
                                description: Expressions over `object`, all of which must hold.
                                items:
                                  type: string
                                type: array
                              condition:
                                description: The type of the condition to set, such as Complete.
                                type: string
                              message:
                                description: The condition's message.
                                type: string
                              messageExpression:
                                description: A CEL expression over `object` and `result` that gives the message instead.
                                type: string
                              type:
                                description: >-
                                  WellKnownConditions uses the built-in rule for the kind; CEL uses
                                  celExpressions.
                                enum:
                                - WellKnownConditions
                                - CEL
                                type: string
                            required:
                            - condition
                            - type
                            type: object
                            x-kubernetes-validations:
                            - message: a CEL rule must name its condition
                              rule: self.type != 'CEL' || self.condition != ""
                          type: array
                          x-kubernetes-list-map-keys:
                          - condition
                          x-kubernetes-list-type: map
                        feedbackRules:
                          description: Fields of the live object to report in the work's status.
                          items:
                            description: A set of fields to report.
                            properties:
                              jsonPaths:
                                description: The fields to report under JSONPaths.
                                items:
                                  description: One field to report.
                                  properties:
                                    name:
                                      description: The name that the value is reported under.
                                      type: string
                                    path:
                                      description: A Kubernetes JSONPath without braces, such as .status.readyReplicas.
                                      type: string
                                    version:
                                      description: If set, the API version that the object must have.
                                      type: string
                                  required:
                                  - name
                                  - path
                                  type: object
                                type: array
                                x-kubernetes-list-map-keys:
                                - name
                                x-kubernetes-list-type: map
                              type:
                                description: >-
                                  WellKnownStatus reports the usual fields of a workload kind; JSONPaths reports
                                  the listed ones.
                                enum:
                                - WellKnownStatus
                                - JSONPaths
                                type: string
                            required:
                            - type
                            type: object
                          type: array
                        feedbackScrapeType:
                          default: Poll
                          description: "How often a value that keeps changing is reported: every sync interval (Poll) or every second (Watch)."
                          enum:
                          - Poll
                          - Watch
                          type: string
                        resourceIdentifier:
                          description: >-
                            The objects to configure. In name and namespace, * stands for any run of
                            characters.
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
                              description: The lower-case plural, such as configmaps.
                              type: string
                          required:
                          - name
                          - resource
                          type: object
                        updateStrategy:
                          description: How the object is written.
                          properties:
                            serverSideApply:
                              description: Options for ServerSideApply.
                              properties:
                                fieldManager:
                                  default: work-agent
                                  description: The field manager to apply as. It must start with work-agent.
                                  pattern: ^work-agent
                                  type: string
                                force:
                                  description: Take over fields that another manager owns, instead of reporting a conflict.
                                  type: boolean
                                ignoreFields:
                                  description: Fields that the managed cluster may set for itself.
                                  items:
                                    description: Fields that keep their live value.
                                    properties:
                                      condition:
                                        default: OnSpokePresent
                                        description: >-
                                          OnSpokePresent sets the fields at creation only; OnSpokeChange sets them again
                                          whenever the manifest changes.
                                        enum:
                                        - OnSpokePresent
                                        - OnSpokeChange
                                        type: string
                                      jqPathExpressions:
                                        description: The fields as jq path expressions.
                                        items:
                                          type: string
                                        type: array
                                      jsonPaths:
                                        description: The fields as Kubernetes JSONPaths, such as .spec.replicas.
                                        items:
                                          type: string
                                        type: array
                                      jsonPointers:
                                        description: The fields as JSON Pointers, such as /spec/replicas.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - condition
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - condition
                                  x-kubernetes-list-type: map
                              type: object
                            type:
                              default: Update
                              description: >-
                                Update keeps the object as stated, CreateOnly only creates it, ServerSideApply
                                shares it field by field, and ReadOnly never writes it.
                              enum:
                              - Update
                              - CreateOnly
                              - ServerSideApply
                              - ReadOnly
                              type: string
                          required:
                          - type
                          type: object
                      required:
                      - resourceIdentifier
                      type: object
                    type: array
                  workload:
                    description: The objects to put on the cluster.
                    properties:
                      manifests:
                        description: The objects, in any order.
                        items:
                          description: A whole Kubernetes object, with apiVersion, kind and metadata.name.
                          type: object
                          x-kubernetes-embedded-resource: true
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                type: object
              placementRefs:
                description: >-
                  Placements in the same namespace. They roll out side by side, and a cluster
                  belongs to the first that selects it.
                items:
                  description: A Placement, and how to roll out to its clusters.
                  properties:
                    name:
                      description: The Placement's name.
                      minLength: 1
                      type: string
                    rolloutStrategy:
                      description: By default, to all at once.
                      properties:
                        all:
                          description: The settings of All.
                          properties:
                            maxFailures:
                              description: "Nothing starts while more clusters than this have failed: a number or a percentage. By default 0."
                              pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              x-kubernetes-int-or-string: true
                            minSuccessTime:
                              description: How long a cluster soaks after it has succeeded, such as 5m.
                              type: string
                            progressDeadline:
                              description: How long a cluster may take to succeed, such as 10m, or None.
                              pattern: ^(([0-9])+[h|m|s])|None$
                              type: string
                          type: object
                        progressive:
                          description: The settings of Progressive.
                          properties:
                            mandatoryDecisionGroups:
                              description: The groups that go first, one by one. Any failure in them stops the roll-out.
                              items:
                                description: Names decision groups.
                                properties:
                                  groupIndex:
                                    description: With no name, the group of this index.
                                    format: int32
                                    type: integer
                                  groupName:
                                    description: All groups of this name.
                                    type: string
                                type: object
                              type: array
                            maxConcurrency:
                              description: "How many of the other clusters change at a time: a number or a percentage. By default all."
                              pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              x-kubernetes-int-or-string: true
                            maxFailures:
                              description: "Nothing starts while more clusters than this have failed: a number or a percentage. By default 0."
                              pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              x-kubernetes-int-or-string: true
                            minSuccessTime:
                              description: How long a cluster soaks after it has succeeded, such as 5m.
                              type: string
                            progressDeadline:
                              description: How long a cluster may take to succeed, such as 10m, or None.
                              pattern: ^(([0-9])+[h|m|s])|None$
                              type: string
                          type: object
                        progressivePerGroup:
                          description: The settings of ProgressivePerGroup.
                          properties:
                            mandatoryDecisionGroups:
                              description: The groups that go first, one by one. Any failure in them stops the roll-out.
                              items:
                                description: Names decision groups.
                                properties:
                                  groupIndex:
                                    description: With no name, the group of this index.
                                    format: int32
                                    type: integer
                                  groupName:
                                    description: All groups of this name.
                                    type: string
                                type: object
                              type: array
                            maxFailures:
                              description: "Nothing starts while more clusters than this have failed: a number or a percentage. By default 0."
                              pattern: ^((100|[0-9]{1,2})%|[0-9]+)$
                              x-kubernetes-int-or-string: true
                            minSuccessTime:
                              description: How long a cluster soaks after it has succeeded, such as 5m.
                              type: string
                            progressDeadline:
                              description: How long a cluster may take to succeed, such as 10m, or None.
                              pattern: ^(([0-9])+[h|m|s])|None$
                              type: string
                          type: object
                        type:
                          default: All
                          description: All at once, some clusters at a time, or one decision group at a time.
                          enum:
                          - All
                          - Progressive
                          - ProgressivePerGroup
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                minItems: 1
                type: array
            required:
            - placementRefs
            type: object
          status:
            description: How far a set has come.
            properties:
              conditions:
                description: Ready says whether the roll-out is done, and else why not.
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
              placementSummary:
                description: Of each Placement.
                items:
                  description: The works of one Placement's clusters.
                  properties:
                    availableDecisionGroups:
                      description: How many groups and clusters it has, in words.
                      type: string
                    name:
                      description: The Placement's name.
                      type: string
                    summary:
                      default:
                        applied: 0
                        available: 0
                        degraded: 0
                        desiredTotal: 0
                        progressing: 0
                        total: 0
                        updated: 0
                      description: Its works.
                      properties:
                        applied:
                          default: 0
                          description: Those that are Applied.
                          format: int64
                          type: integer
                        available:
                          default: 0
                          description: Those that are Available.
                          format: int64
                          type: integer
                        degraded:
                          default: 0
                          description: Those that are Degraded.
                          format: int64
                          type: integer
                        desiredTotal:
                          default: 0
                          description: Always 0.
                          format: int64
                          type: integer
                        progressing:
                          default: 0
                          description: Those that are Progressing.
                          format: int64
                          type: integer
                        total:
                          default: 0
                          description: All of them.
                          format: int64
                          type: integer
                        updated:
                          default: 0
                          description: Always 0.
                          format: int64
                          type: integer
                      type: object
                  type: object
                type: array
              summary:
                description: Of all Placements.
                properties:
                  applied:
                    default: 0
                    description: Those that are Applied.
                    format: int64
                    type: integer
                  available:
                    default: 0
                    description: Those that are Available.
                    format: int64
                    type: integer
                  degraded:
                    default: 0
                    description: Those that are Degraded.
                    format: int64
                    type: integer
                  desiredTotal:
                    default: 0
                    description: Always 0.
                    format: int64
                    type: integer
                  progressing:
                    default: 0
                    description: Those that are Progressing.
                    format: int64
                    type: integer
                  total:
                    default: 0
                    description: All of them.
                    format: int64
                    type: integer
                  updated:
                    default: 0
                    description: Always 0.
                    format: int64
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
