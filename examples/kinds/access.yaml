apiVersion: v1
kind: ServiceAccount
metadata: {name: catalogue, namespace: library}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: catalogue, namespace: library}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [settings], verbs: [get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: catalogue, namespace: library}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: catalogue}
subjects: [{kind: ServiceAccount, name: catalogue}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "library:metrics"}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "library:metrics"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "library:metrics"}
subjects:
  - {kind: ServiceAccount, name: catalogue, namespace: library}
  - {kind: Group, name: librarians, apiGroup: rbac.authorization.k8s.io}
---
apiVersion: v1
kind: Service
metadata: {name: catalogue, namespace: library}
spec:
  type: ClusterIP
  selector: {app: catalogue}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: metrics, port: 9090, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: catalogue, namespace: library}
spec:
  ingressClassName: public
  tls: [{hosts: [library.example.com], secretName: library-tls}]
  rules:
    - host: library.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: catalogue
                port: {number: 80}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: database, namespace: library}
spec:
  podSelector:
    matchLabels: {app: database}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: catalogue}
        - ipBlock: {cidr: 10.1.0.0/16}
      ports: [{port: 5432, protocol: TCP}]
