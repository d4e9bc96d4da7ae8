apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ayes
  labels:
    app.kubernetes.io/name: ayes
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ayes
