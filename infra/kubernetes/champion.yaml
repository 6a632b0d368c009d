# Serves the champion, and follows it when it changes. It is ready once there is one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: expertbank-champion
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: expertbank-champion}
  template:
    metadata:
      labels: {app.kubernetes.io/name: expertbank-champion}
    spec:
      containers:
        - name: main
          image: expertbank
          command: [expertbank, serve]
          args: [--host=0.0.0.0, --port=8080]
          env:
            - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
            - {name: OMP_NUM_THREADS, value: "2"}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /ping, port: http}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: expertbank-champion
spec:
  selector: {app.kubernetes.io/name: expertbank-champion}
  ports:
    - {name: http, port: 8080, targetPort: http}
