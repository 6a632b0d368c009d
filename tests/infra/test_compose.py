"""The compose file. Its containers need a Docker engine, so their commands run as processes."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import commands
import servers
from forks import until
from servers import HOST, ROOT, Bucket, Server, free_port

PASSWORDS = {
    "S3_ACCESS_KEY": "test",
    "S3_SECRET_KEY": "test-secret",
    "POSTGRES_PASSWORD": secrets.token_hex(),
}


def config(**environment):
    command = [
        "docker-compose",
        "--file",
        ROOT / "infra/compose.yaml",
        "--env-file",
        os.devnull,
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )


def test_there_is_no_default_password():
    for missing in PASSWORDS:
        assert missing in config(**{k: v for k, v in PASSWORDS.items() if k != missing}).stderr


def test_ports_are_published_on_loopback_only():
    services = json.loads(config(**PASSWORDS).stdout)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {
        HOST
    }


def test_its_commands_make_a_working_service(tmp_path, tasks, tiny):
    services = json.loads(config(**PASSWORDS).stdout)["services"]
    s3, tracking, database, serving = (free_port() for _ in range(4))
    here = {
        "seaweedfs:8333": f"{HOST}:{s3}", "http://mlflow:5000": f"http://{HOST}:{tracking}", "@postgres/": f"@{HOST}:{database}/",
        "0.0.0.0": HOST, "--port=5000": f"--port={tracking}", "--port=5001": f"--port={serving}", "/data": str(tmp_path), "/etc/expertbank": str(ROOT / "mlflow"),
    }  # fmt: skip

    def local(name):
        text = json.dumps([services[name]["command"], services[name]["environment"]])
        for there, instead in here.items():
            text = text.replace(there, instead)
        return json.loads(text)

    command, environment = local("seaweedfs")
    ports = [
        f"-s3.port={s3}",
        *(f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")),
    ]
    store = Server(
        ["weed", *command, *ports], f"http://{HOST}:{s3}", tmp_path / "weed.log", **environment
    )
    command, environment = local("mlflow")
    mlflow = Server(
        command, f"http://{HOST}:{tracking}", tmp_path / "mlflow.log", "/health", **environment
    )
    with postgres(database), store:
        command, environment = local("bucket")
        for _ in range(2):
            subprocess.run([sys.executable, *command[1:]], env=os.environ | environment, check=True)
        assert servers.status(f"{store.url}/expertbank") == 403
        bucket = Bucket(store.url, "expertbank", exists=True)
        bucket.upload(tasks["first"], "landing/first")
        bucket.put("landing/first/_SUCCESS")
        command, environment = local("champion")
        champion = Server(
            command, f"http://{HOST}:{serving}", tmp_path / "serve.log", "/version", **environment
        )
        with mlflow, champion:
            assert servers.status(f"{champion.url}/ping") == 503
            command, environment = local("watcher")
            result = commands.run(
                *command[1:], "--once", "--settings", tiny, env=os.environ | environment
            )
            assert (result.code, result.out) == (0, "first: learned (version 1)\n"), result.err
            until(lambda: servers.status(f"{champion.url}/ping") == 200, 30)


@contextmanager
def postgres(port):
    """As `nobody`, for it refuses to run as root."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        Path(folder, "password").write_text(PASSWORDS["POSTGRES_PASSWORD"])

        def call(*command):
            environment = os.environ | {"PGPASSWORD": PASSWORDS["POSTGRES_PASSWORD"]}
            subprocess.run(command, user="nobody", cwd=folder, env=environment, check=True)

        call(
            "initdb",
            "--username=mlflow",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "data",
        )
        call(
            "pg_ctl",
            "--pgdata=data",
            "--log=log",
            f"--options=-h {HOST} -p {port} -k {folder}",
            "start",
        )
        try:
            call("createdb", f"--host={HOST}", f"--port={port}", "--username=mlflow", "mlflow")
            yield
        finally:
            call("pg_ctl", "--pgdata=data", "--mode=immediate", "stop")
