# Lets Flux 2.5 or later wait for ManifestWorks on Open Cluster Management's CRD. kubework's own needs no expression.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: works
  namespace: flux-system
spec:
  interval: 10m
  path: ./works
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  wait: true
  healthCheckExprs:
    - apiVersion: work.open-cluster-management.io/v1
      kind: ManifestWork
      failed: >-
        has(status.conditions) && status.conditions.exists(c,
          c.type == 'Stalled' && c.status == 'True' && c.observedGeneration == metadata.generation)
      current: >-
        has(status.conditions) &&
        (status.conditions.exists(c, c.type == 'Ready') ? ['Ready'] : ['Applied', 'Available']).all(name,
          status.conditions.exists(c, c.type == name && c.status == 'True' && c.observedGeneration == metadata.generation))
