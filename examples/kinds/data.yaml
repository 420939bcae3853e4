apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: library}
data:
  catalogue.toml: page = 20
  debug: "false"
---
apiVersion: v1
kind: Secret
metadata: {name: database, namespace: library}
type: kubernetes.io/basic-auth
data: {username: cmVhZGVy}
stringData: {password: example}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: covers, namespace: library}
spec:
  storageClassName: shelves
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: covers}
spec:
  storageClassName: shelves
  accessModes: [ReadWriteMany]
  capacity: {storage: 5Gi}
  nfs: {server: files.example.com, path: /covers}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: shelves}
provisioner: kubernetes.io/no-provisioner
reclaimPolicy: Retain
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: library, namespace: library}
spec:
  hard: {count/jobs.batch: 20}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: loans.library.example.com}
spec:
  group: library.example.com
  scope: Namespaced
  names: {kind: Loan, plural: loans}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns: [{name: Days, type: integer, jsonPath: .spec.days}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [reader, books]
              x-kubernetes-validations:
                - {rule: self.days <= self.longest, message: a loan cannot pass its longest term}
              properties:
                reader: {type: string, pattern: "^[a-z]+$", maxLength: 20}
                days: {type: integer, minimum: 1, default: 14}
                longest: {type: integer, format: int32, default: 28}
                pickUp: {type: string, enum: [Desk, Locker]}
                books:
                  type: array
                  maxItems: 5
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [id]
                  items:
                    type: object
                    required: [id]
                    properties:
                      id: {type: string}
                      copy: {x-kubernetes-int-or-string: true}
---
apiVersion: library.example.com/v1
kind: Loan
metadata: {name: first, namespace: library}
spec:
  reader: staff
  days: 21
  pickUp: Desk
  books: [{id: b-1, copy: 2}, {id: b-2}]
