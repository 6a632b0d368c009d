# Neither MLflow nor the served model asks for a password, so only this namespace may call them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: expertbank
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: expertbank}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
