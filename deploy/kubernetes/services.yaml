# For clients. Any worker answers any request.
apiVersion: v1
kind: Service
metadata:
  name: ayes
  labels:
    app.kubernetes.io/name: ayes
spec:
  selector:
    app.kubernetes.io/name: ayes
  ports:
    - {name: http, port: 6066, targetPort: http}
---
# For the workers and Prometheus, which must reach each pod, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: ayes-workers
  labels:
    app.kubernetes.io/name: ayes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: ayes
  ports:
    - {name: http, port: 6066, targetPort: http}
---
# For the ingress of /v1/webhooks/. A delivery needs only Kafka, so a worker takes it while it recovers.
apiVersion: v1
kind: Service
metadata:
  name: ayes-webhooks
  labels:
    app.kubernetes.io/name: ayes
spec:
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: ayes
  ports:
    - {name: http, port: 6066, targetPort: http}
