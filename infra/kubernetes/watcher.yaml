apiVersion: apps/v1
kind: Deployment
metadata:
  name: expertbank-watcher
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: expertbank-watcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: expertbank-watcher}
    spec:
      serviceAccountName: expertbank-watcher
      containers:
        - name: main
          image: expertbank
          command: [expertbank, watch, "s3://expertbank/landing"]
          args: [--runner=kfp, --cluster=/etc/cluster/cluster.yaml, --namespace=$(NAMESPACE)]
          envFrom:
            - secretRef: {name: expertbank}
          env:
            - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
            - {name: EXPERTBANK_POLICY, value: /etc/policy/policy.yaml}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          volumeMounts:
            - {name: cluster, mountPath: /etc/cluster, readOnly: true}
            - {name: policy, mountPath: /etc/policy, readOnly: true}
            - {name: token, mountPath: /var/run/secrets/kubeflow/pipelines, readOnly: true}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: cluster
          configMap: {name: expertbank-cluster}
        - name: policy
          configMap: {name: expertbank-policy}
        - name: token  # Good for Kubeflow Pipelines, and not for Kubernetes' own API
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: pipelines.kubeflow.org, expirationSeconds: 7200}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: expertbank-watcher
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: expertbank-watcher
rules:
  - apiGroups: [pipelines.kubeflow.org]
    resources: [experiments, runs]
    verbs: [create, get, list]
  - apiGroups: [pipelines.kubeflow.org]  # It ends a run that cannot start.
    resources: [runs]
    verbs: [terminate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: expertbank-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: expertbank-watcher}
subjects:
  - {kind: ServiceAccount, name: expertbank-watcher}
