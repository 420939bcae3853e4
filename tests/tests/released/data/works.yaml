# The works that the released agent applies, in the order of their deletion.
metadata:
  name: web
  labels: {team: shop}
  annotations: {kubework.dev/depends-on: platform}
spec:
  workload:
    manifests:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {namespace: shop, name: web, labels: {app: web}}
        spec:
          replicas: 1
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: web, image: "web:1", resources: {requests: {cpu: 0.5}}}]}
      - apiVersion: v1
        kind: Service
        metadata: {namespace: shop, name: web, annotations: {kubework.dev/phase: "1"}}
        spec: {selector: {app: web}, ports: [{port: 80}]}
  manifestConfigs:
    - resourceIdentifier: {group: apps, resource: deployments, namespace: shop, name: web}
      feedbackRules: [{type: WellKnownStatus}]
---
metadata: {name: platform}
spec:
  workload:
    manifests:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - {apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: login}, stringData: {user: a}}
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions:
            - name: v1
              served: true
              storage: true
              schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
      - apiVersion: example.com/v1
        kind: Widget
        metadata: {namespace: shop, name: widget, annotations: {kubework.dev/phase: "1"}}
        spec: {size: 1}
---
metadata: {name: strategies}
spec:
  workload:
    manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: update}, data: {a: "1"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: create-only}, data: {a: "1"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: read-only}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: applied}, data: {a: "1"}}
      - {apiVersion: v1, kind: Secret, metadata: {namespace: default, name: forced}, stringData: {a: "1"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: on-present}, data: {a: "1", b: "1"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: on-change}, data: {a: "1", b: "1"}}
  manifestConfigs:
    - resourceIdentifier: {resource: configmaps, namespace: default, name: create-only}
      updateStrategy: {type: CreateOnly}
    - resourceIdentifier: {resource: configmaps, namespace: default, name: read-only}
      updateStrategy: {type: ReadOnly}
    - resourceIdentifier: {resource: configmaps, namespace: default, name: applied}
      updateStrategy: {type: ServerSideApply}
    - resourceIdentifier: {resource: secrets, namespace: default, name: forced}
      updateStrategy: {type: ServerSideApply, serverSideApply: {force: true, fieldManager: work-agent-own}}
    - resourceIdentifier: {resource: configmaps, namespace: default, name: on-present}
      updateStrategy:
        type: ServerSideApply
        serverSideApply: {ignoreFields: [{condition: OnSpokePresent, jsonPaths: [.data.a]}]}
    - resourceIdentifier: {resource: configmaps, namespace: default, name: on-change}
      updateStrategy:
        type: ServerSideApply
        serverSideApply: {ignoreFields: [{condition: OnSpokeChange, jsonPaths: [.data.a]}]}
---
metadata: {name: sharer-a}
spec:
  workload:
    manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: shared}, data: {a: "1"}}]
---
metadata: {name: sharer-b}
spec:
  workload:
    manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: shared}, data: {b: "1"}}]
---
metadata:
  name: keeper
  annotations: {kubework.dev/adopt: keep}
spec:
  workload:
    manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: orphan}, data: {a: "1"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: there-first}, data: {a: "1"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: not-there-first}, data: {a: "1"}}
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans: {orphaningRules: [{resource: configmaps, namespace: default, name: orphan}]}
---
metadata: {name: once}
spec:
  workload:
    manifests:
      - apiVersion: batch/v1
        kind: Job
        metadata: {namespace: default, name: once}
        spec:
          ttlSecondsAfterFinished: 0
          template: {spec: {restartPolicy: Never, containers: [{name: run, image: "run:1"}]}}
---
metadata: {name: edited}
spec:
  workload:
    manifests:
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: edited}, data: {a: "1", b: "1"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: dropped}}
---
metadata: {name: landlord}
spec:
  workload:
    manifests: [{apiVersion: v1, kind: Namespace, metadata: {name: depot}}]
