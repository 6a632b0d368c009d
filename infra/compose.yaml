# One machine: MLflow on PostgreSQL, SeaweedFS, a watcher of s3://expertbank/landing, and a server.
# There is no default password, and ports are published on loopback only. See docs/deploying.md.
name: expertbank

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?set it in infra/.env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in infra/.env}

x-s3-client: &s3-client
  <<: *keys
  AWS_ENDPOINT_URL: http://seaweedfs:8333
  AWS_DEFAULT_REGION: us-east-1

x-expertbank: &expertbank
  image: expertbank:0.2.0
  build:
    context: ..
    dockerfile: infra/Dockerfile
    args: [EXPERTBANK_COMMIT]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in infra/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 3s
      retries: 20
    restart: unless-stopped

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0, -master.telemetry=false, -volume.max=100]
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["seaweedfs:/data"]
    restart: unless-stopped

  bucket:
    <<: *expertbank
    command:
      - python3
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        if "expertbank" not in [bucket["Name"] for bucket in s3.list_buckets().get("Buckets", [])]:
            s3.create_bucket(Bucket="expertbank")
    environment:
      <<: *s3-client
      AWS_MAX_ATTEMPTS: "10"
    depends_on: [seaweedfs]

  mlflow:
    <<: *expertbank
    command: [mlflow, server, --host=0.0.0.0, --port=5000]
    env_file: ../mlflow/server.env
    environment:
      <<: *s3-client
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow@postgres/mlflow
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in infra/.env}
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
      interval: 5s
      retries: 24
    restart: unless-stopped

  watcher:
    <<: *expertbank
    command: [expertbank, watch, "s3://expertbank/landing"]
    environment:
      <<: *s3-client
      MLFLOW_TRACKING_URI: http://mlflow:5000
      EXPERTBANK_LOCK: s3://expertbank/locks
      EXPERTBANK_POLICY: /etc/expertbank/policy.yaml
    volumes: ["../mlflow/policy.yaml:/etc/expertbank/policy.yaml:ro"]
    depends_on:
      mlflow: {condition: service_healthy}
    restart: unless-stopped

  champion:
    <<: *expertbank
    command: [expertbank, serve, --host=0.0.0.0, --port=5001]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
    ports: ["127.0.0.1:5001:5001"]
    depends_on:
      mlflow: {condition: service_healthy}
    restart: unless-stopped

volumes:
  postgres:
  seaweedfs:
