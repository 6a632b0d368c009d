# How the watcher submits runs. docs/deploying.md lists every key.
host: http://ml-pipeline.kubeflow:8888
token_file: /var/run/secrets/kubeflow/pipelines/token
image: expertbank:0.2.0
lock: s3://expertbank/locks
# For links between the runs, give the addresses that a browser knows:
# kubeflow_pages: https://kubeflow.example.org/pipeline
# mlflow_pages: https://mlflow.example.org
