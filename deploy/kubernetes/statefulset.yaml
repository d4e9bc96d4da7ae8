apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ayes
  labels:
    app.kubernetes.io/name: ayes
spec:
  serviceName: ayes-workers
  replicas: 2
  podManagementPolicy: Parallel # or the first pod would recover every partition before the second starts
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: ayes
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ayes
    spec:
      enableServiceLinks: false # or the service named ayes would set AYES_PORT to a tcp:// address
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 20 # a worker takes at most 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: ayes
      containers:
        - name: worker
          image: ayes
          ports:
            - name: http
              containerPort: 6066
          envFrom:
            - configMapRef:
                name: ayes
            - secretRef:
                name: ayes # AYES_READ_TOKEN, AYES_PUBLISH_TOKEN and any login to Kafka
          env:
            - {name: AYES_CONFIG, value: /etc/ayes/ayes.toml}
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: AYES_ADVERTISED_URL
              value: http://$(POD_NAME).ayes-workers:6066
          # A worker is healthy while it recovers or waits for Kafka, so neither gets it restarted.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Every worker is unready for a moment in a rebalance. That must not empty the service.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 4
          resources:
            requests: {cpu: 500m, memory: 640Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/ayes}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/ayes}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: config
          configMap: {name: ayes-toml}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
