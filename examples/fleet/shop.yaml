apiVersion: v1
kind: ConfigMap
metadata:
  name: shop
  namespace: default
  annotations:
    kubework.dev/set: |
      /data/region: managedCluster.metadata.labels.region
data:
  version: "1"
  region: unknown
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: default
spec:
  type: NodePort
  selector:
    app: shop
  ports:
    - port: 80
      nodePort: 30080
