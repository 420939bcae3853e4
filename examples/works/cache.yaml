# A work that shares its objects with the cluster: an autoscaler there may set the replicas, and
# the claim outlives the work. The Deployment's state is reported to the hub.
#
#   kubectl work apply -f examples/works/cache.yaml --cluster edge-1 --wait
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: cache
spec:
  workload:
    manifests:
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: cache
          namespace: default
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 1Gi}
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: cache
          namespace: default
        spec:
          replicas: 1
          selector:
            matchLabels: {app: cache}
          template:
            metadata:
              labels: {app: cache}
            spec:
              containers:
                - name: cache
                  image: valkey/valkey:8
                  volumeMounts:
                    - {name: data, mountPath: /data}
              volumes:
                - name: data
                  persistentVolumeClaim: {claimName: cache}
  manifestConfigs:
    - resourceIdentifier: {group: apps, resource: deployments, namespace: default, name: cache}
      feedbackRules:
        - type: WellKnownStatus
        - type: JSONPaths
          jsonPaths:
            - {name: wanted, path: .spec.replicas}
      updateStrategy:
        type: ServerSideApply
        serverSideApply:
          ignoreFields:
            - condition: OnSpokePresent
              jsonPaths: [.spec.replicas]
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans:
      orphaningRules:
        - {group: "", resource: persistentvolumeclaims, namespace: default, name: cache}
