# One image for the pipeline's pods, the watcher, the served model and the MLflow server.
# Any base with Python 3.14, and its venv module, will do.
ARG BASE_IMAGE=python:3.14-slim
FROM ${BASE_IMAGE}

# For a build behind a proxy with a certificate of its own: mount its bundle, and name it here.
ARG PIP_CERT
ARG SSL_CERT_FILE
ARG HF_HUB_DISABLE_XET

ENV PATH=/opt/expertbank/bin:$PATH \
    HF_HOME=/opt/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PYTHONUNBUFFERED=1

COPY . /source
RUN python3 -m venv /opt/expertbank \
    && pip install --quiet --no-cache-dir --constraint /source/constraints.txt '/source[server]' \
    && python3 -c "import timm, expertbank.settings as s; [timm.create_model(name, pretrained=True) for name in s.DEFAULT_TRUNKS]" \
    && chmod -R a+rX /opt/huggingface \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp expertbank \
    && rm -rf /source

# Versions that this image registers name this commit.
ARG EXPERTBANK_COMMIT
ENV EXPERTBANK_COMMIT=${EXPERTBANK_COMMIT} HF_HUB_OFFLINE=1 HOME=/tmp

USER 10001:10001
WORKDIR /tmp
CMD ["expertbank", "--help"]
