# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: manifestworks.work.open-cluster-management.io
spec:
  group: work.open-cluster-management.io
  names:
    kind: ManifestWork
    plural: manifestworks
    singular: manifestwork
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Stage
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A set of objects for the managed cluster that this namespace is named after.
        properties:
          spec:
            description: What the managed cluster should hold, and how to treat each object.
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
          status:
            default: {}
            description: What the agent last saw of the work and its objects.
            properties:
              conditions:
                description: "The state of the work as a whole: Applied, Available, Ready, Deleting and those of its condition rules."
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
              observedGeneration:
                default: -1
                description: The generation that the agent last reported on; -1 if none has.
                format: int64
                type: integer
              resourceStatus:
                description: The state of each object.
                properties:
                  manifests:
                    description: One entry for each manifest, in the spec's order.
                    items:
                      description: The state of one manifest's object.
                      properties:
                        conditions:
                          description: Applied, Available, StatusFeedbackSynced and those of its condition rules.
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
                        resourceMeta:
                          description: Which object this is.
                          properties:
                            group:
                              description: The API group; empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                            namespace:
                              description: The namespace; empty for a cluster-scoped object.
                              type: string
                            ordinal:
                              description: The manifest's position in the spec, from 0.
                              format: int32
                              type: integer
                            resource:
                              description: The lower-case plural; empty while the cluster does not know the kind.
                              type: string
                            version:
                              description: The API version.
                              type: string
                          required:
                          - ordinal
                          type: object
                        statusFeedback:
                          description: The values that its feedback rules select.
                          properties:
                            values:
                              description: >-
                                The values, in the order of their rules. A field that the object lacks has no
                                entry.
                              items:
                                description: One named value.
                                properties:
                                  fieldValue:
                                    description: The value.
                                    properties:
                                      boolean:
                                        description: The value of a Boolean.
                                        type: boolean
                                      integer:
                                        description: The value of an Integer.
                                        format: int64
                                        type: integer
                                      jsonRaw:
                                        description: Any other value, as compact JSON.
                                        maxLength: 131072
                                        type: string
                                      string:
                                        description: The value of a String.
                                        type: string
                                      type:
                                        description: Which of the other fields is set.
                                        enum:
                                        - Integer
                                        - String
                                        - Boolean
                                        - JsonRaw
                                        type: string
                                    required:
                                    - type
                                    type: object
                                  name:
                                    description: The name that the feedback rule gave it.
                                    type: string
                                required:
                                - fieldValue
                                - name
                                type: object
                              type: array
                              x-kubernetes-list-map-keys:
                              - name
                              x-kubernetes-list-type: map
                          type: object
                      required:
                      - conditions
                      - resourceMeta
                      type: object
                    type: array
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
