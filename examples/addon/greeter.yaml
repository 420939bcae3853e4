# The manifests of a templated add-on: docs/addons.md.
apiVersion: v1
kind: Namespace
metadata:
  name: "{{ addon.namespace }}"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
  namespace: "{{ addon.namespace }}"
data:
  index.html: "{{ values.greeting }} from {{ cluster.name }} ({{ cluster.labels.env | default('dev') }})"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
  namespace: "{{ addon.namespace }}"
spec:
  replicas: "{{ values.replicas | default(1) | int }}"
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      containers:
        - name: web
          image: nginx:1.29
          volumeMounts:
            - {name: page, mountPath: /usr/share/nginx/html}
      volumes:
        - name: page
          configMap: {name: greeter}
