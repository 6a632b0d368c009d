# Apply to the namespace in which pipelines run. The Secrets are yours to make: docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../mlflow
  - mlflow.yaml
  - watcher.yaml
  - champion.yaml
  - network.yaml
labels:
  - pairs: {app.kubernetes.io/part-of: expertbank}
    includeSelectors: true
images:
  - {name: expertbank, newTag: 0.2.0}
configMapGenerator:
  - name: expertbank-cluster
    files: [cluster.yaml]
patches:
  - path: restricted.yaml
    target: {kind: Deployment}
