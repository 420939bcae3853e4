# A roll-out in three phases. Each is applied once the ones before it are ready, and they are
# deleted in reverse. A manifest with no phase is in phase 0.
#
#   kubectl work apply -f examples/works/rollout.yaml --cluster edge-1 --wait=ready
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: rollout
spec:
  workload:
    manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: orders
          annotations:
            # If the cluster had this namespace already, it outlives the work.
            kubework.dev/adopt: keep
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: database
          namespace: orders
        data:
          SCHEMA_VERSION: "7"

      # Phase 1: if the migration fails, the new version is not started.
      - apiVersion: batch/v1
        kind: Job
        metadata:
          name: migrate
          namespace: orders
          annotations:
            kubework.dev/phase: "1"
            # A Job's template cannot change, so the next migration replaces this one.
            kubework.dev/recreate: "true"
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: migrate
                  image: busybox:1.37
                  command: [echo, migrating to schema 7]

      # Phase 2: the application.
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: api
          namespace: orders
          annotations:
            kubework.dev/phase: "2"
        spec:
          selector:
            matchLabels: {app: api}
          template:
            metadata:
              labels: {app: api}
            spec:
              containers:
                - name: api
                  image: nginx:1.29
                  envFrom:
                    - configMapRef: {name: database}
