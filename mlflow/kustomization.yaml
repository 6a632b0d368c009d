# Brings this folder's files into infra/kubernetes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: mlflow-server
    envs: [server.env]
  - name: expertbank-policy
    files: [policy.yaml]
