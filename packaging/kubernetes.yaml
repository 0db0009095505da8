# Two replicas. docs/containers.md says what to change, and how to make the secrets.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lancekeeper
data:
  policy.yaml: |
    listen: 0.0.0.0:9475
    token_file: /etc/lancekeeper/token
    cluster: {name: prod}
    triggers:
      nats: {url: "nats://nats:4222"}
    tables:
      - path: s3://lake/lance
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lancekeeper
spec:
  replicas: 2
  selector:
    matchLabels: {app: lancekeeper}
  template:
    metadata:
      labels: {app: lancekeeper}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: lancekeeper
          image: lancekeeper
          imagePullPolicy: IfNotPresent
          envFrom:
            - secretRef: {name: lancekeeper-env}
          ports:
            - {name: http, containerPort: 9475}
          # A restart cures no table, so no probe asks /healthz.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          livenessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/lancekeeper, readOnly: true}
            - {name: state, mountPath: /var/lib/lancekeeper}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: policy
          projected:
            defaultMode: 0440
            sources:
              - configMap: {name: lancekeeper}
              - secret: {name: lancekeeper-token}
        - {name: state, emptyDir: {}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: lancekeeper
spec:
  selector: {app: lancekeeper}
  ports:
    - {name: http, port: 9475, targetPort: http}
