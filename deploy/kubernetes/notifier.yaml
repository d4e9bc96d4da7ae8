apiVersion: apps/v1
kind: Deployment
metadata:
  name: ayes-notify
  labels:
    app.kubernetes.io/name: ayes-notify
spec:
  # Each notifier keeps to GitHub's rate limits by itself, so two must not share a token.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: ayes-notify
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ayes-notify
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: notifier
          image: ayes
          args: [notify]
          ports:
            - name: metrics
              containerPort: 6066
          envFrom:
            - configMapRef:
                name: ayes
            - secretRef:
                name: ayes # AYES_READ_TOKEN and any login to Kafka
            - secretRef:
                name: ayes-notify # AYES_NOTIFY__NAME__FIELD
          env:
            - {name: AYES_CONFIG, value: /etc/ayes/ayes.toml}
            - {name: AYES_URL, value: "http://ayes:6066"}
            - {name: AYES_METRICS_PORT, value: "6066"}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/ayes}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: ayes-toml}
              - secret: {name: ayes-github-app, optional: true} # the file that private_key names
