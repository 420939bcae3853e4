# One object of each kind that applications commonly ship. The tests lint and mutate them.
apiVersion: v1
kind: Namespace
metadata:
  name: library
  labels: {pod-security.kubernetes.io/warn: baseline}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalogue
  namespace: library
  annotations: {example.com/owner: books}
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels: {app: catalogue}
  template:
    metadata:
      labels: {app: catalogue, tier: web}
    spec:
      serviceAccountName: catalogue
      securityContext:
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: migrate
          image: example.com/catalogue:2.1
          command: [/migrate]
          envFrom:
            - secretRef: {name: database}
      containers:
        - name: web
          image: example.com/catalogue:2.1
          imagePullPolicy: IfNotPresent
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          env:
            - {name: PORT, value: "8080"}
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: database, key: password}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          readinessProbe:
            httpGet:
              path: /ready
              port: http
              httpHeaders: [{name: X-Probe, value: kubelet}]
            periodSeconds: 5
          livenessProbe:
            tcpSocket: {port: 8080}
          lifecycle:
            preStop:
              exec: {command: [/drain]}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/catalogue, readOnly: true}
            - {name: covers, mountPath: /covers, subPath: small}
      volumes:
        - name: settings
          configMap:
            name: settings
            defaultMode: 0440
            items: [{key: catalogue.toml, path: catalogue.toml}]
        - name: covers
          persistentVolumeClaim: {claimName: covers}
        - name: scratch
          emptyDir: {sizeLimit: 1Gi}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: catalogue}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database, namespace: library}
spec:
  serviceName: database
  replicas: 1
  selector:
    matchExpressions: [{key: app, operator: In, values: [database]}]
  template:
    metadata:
      labels: {app: database}
    spec:
      containers:
        - name: database
          image: example.com/database:17
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: library}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: example.com/quiet, operator: DoesNotExist}]
      containers:
        - name: logs
          image: example.com/logs:1
          volumeMounts: [{name: logs, mountPath: /logs}]
      volumes:
        - name: logs
          hostPath: {path: /var/log, type: Directory}
---
apiVersion: batch/v1
kind: Job
metadata: {name: import, namespace: library}
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      containers: [{name: import, image: "example.com/catalogue:2.1", args: [import]}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: reminders, namespace: library}
spec:
  schedule: "30 6 * * mon-fri"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: remind, image: "example.com/catalogue:2.1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: shell, namespace: library}
spec:
  hostAliases: [{ip: 10.0.0.9, hostnames: [archive.example.com]}]
  containers: [{name: shell, image: "example.com/shell:1", stdin: true}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: catalogue, namespace: library}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: catalogue}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: catalogue, namespace: library}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: catalogue}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: library}
value: 1000
