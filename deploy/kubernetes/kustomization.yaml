# Set your image and broker, create the secret, and then: kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
  # - notifier.yaml # once the secret ayes-notify has a target
images:
  - name: ayes
    newName: registry.example.com/ayes
    newTag: 0.2.0
configMapGenerator:
  - name: ayes
    literals:
      - AYES_BROKER=kafka:9092
      - AYES_PARTITIONS=8
  - name: ayes-toml
    files: [ayes.toml]
