# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templatedaddons.kubework.dev
spec:
  group: kubework.dev
  names:
    kind: TemplatedAddOn
    plural: templatedaddons
    singular: templatedaddon
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An add-on that the hub renders from templates. Whoever writes one writes to
          every cluster.
        properties:
          spec:
            description: The manifests of an add-on, as templates, and its options.
            properties:
              clusterSelector:
                description: |-
                  Installs it on the clusters that this selects; `{}` selects all. Without it, it is enabled
                  by hand.
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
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
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              description:
                description: What the add-on is for.
                type: string
              health:
                default: Workloads
                description: What `Available` goes by.
                enum:
                - Workloads
                - Work
                - Lease
                - None
                type: string
              installNamespace:
                description: The default of `addon.namespace`.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              manifestConfigs:
                description: Update strategies and rules for its objects, as in a ManifestWork.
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
              manifests:
                description: Kubernetes objects in which every string is a Jinja template.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                minItems: 1
                type: array
              values:
                additionalProperties:
                  type: string
                description: The defaults of `values`, which a config's customized variables override.
                type: object
            required:
            - manifests
            type: object
          status:
            description: Whether a templated add-on is in force.
            properties:
              conditions:
                description: "`Accepted` is False if another add-on has this name. `Ready` says whether the present spec has rolled out."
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
