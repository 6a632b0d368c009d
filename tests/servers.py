"""Real servers, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from random import SystemRandom

import boto3
import psutil
from botocore.config import Config
from dotenv import dotenv_values

ROOT = Path(__file__).parents[1]
HOST = "127.0.0.1"
BIN = Path(sys.executable).parent


def free_port():
    """SeaweedFS also takes each port + 10000. Both lie below the ports that clients get."""
    while True:
        port = SystemRandom().randrange(12000, 22000)
        with suppress(OSError), ExitStack() as stack:
            for each in (port, port + 10000):
                stack.enter_context(socket.socket()).bind((HOST, each))
            return port


class Server:
    """Runs within a `with` block, in which it may be killed and started again."""

    def __init__(self, command, url, log, ready="", **environment):
        self.command, self.url, self.log, self.ready = list(map(str, command)), url, log, ready
        self.environment = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | environment

    def start(self):
        with self.log.open("a") as output:
            self.process = subprocess.Popen(
                self.command, stdout=output, stderr=output, start_new_session=True,
                env=os.environ | self.environment, cwd=self.log.parent,
            )  # fmt: skip
        deadline = time.monotonic() + 120
        while status(self.url + self.ready) >= 500:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(self.log.read_text())
            time.sleep(0.1)
        return self

    def kill(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    __enter__, __exit__ = start, kill


def status(url):
    try:
        with urllib.request.urlopen(url, timeout=2) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return 503


def seaweedfs(folder):
    keys = {"accessKey": "test", "secretKey": "test-secret"}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
    port = free_port()
    command = [
        "weed", "server", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}",
        "-master.telemetry=false", "-master.peers=none", "-s3", f"-s3.port={port}", "-s3.port.iceberg=0",
        f"-s3.config={folder / 'keys.json'}", "-volume.max=200", "-master.volumeSizeLimitMB=64",
        *(f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")),
    ]  # fmt: skip
    return Server(command, f"http://{HOST}:{port}", folder / "log")


def restart_if_spinning(server):
    """A race at its start can leave SeaweedFS using a whole core for good, which slows every test.

    Its filer connects twice under one name, and the master then keeps reading a closed channel.
    """
    for _ in range(3):
        if psutil.Process(server.process.pid).cpu_percent(interval=2) < 25:
            return
        server.kill()
        server.start()


def mlflow(folder, s3_endpoint, **overrides):
    """With the configuration that the deployments use."""
    port = free_port()
    settings = dotenv_values(ROOT / "mlflow" / "server.env")
    settings |= {
        "AWS_ENDPOINT_URL": s3_endpoint,
        "MLFLOW_BACKEND_STORE_URI": f"sqlite:///{folder}/mlflow.db",
    }
    command = ["mlflow", "server", "--host", HOST, "--port", port]
    return Server(
        command, f"http://{HOST}:{port}", folder / "log", "/health", **settings | overrides
    )


class Bucket:
    def __init__(self, endpoint, name=None, exists=False):
        self.name = name or f"test-{uuid.uuid4().hex[:12]}"
        self.client = boto3.client("s3", endpoint_url=endpoint)
        if not exists:
            self.client.create_bucket(Bucket=self.name)
        # A server that has just started answers before it can store anything.
        patient = boto3.client(
            "s3", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 10})
        )
        patient.put_object(Bucket=self.name, Key="ready", Body=bytes(4096))
        patient.delete_object(Bucket=self.name, Key="ready")

    def put(self, key, data=b""):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)
        return f"s3://{self.name}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def upload(self, folder, prefix):
        def put(file):
            self.put(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put, filter(Path.is_file, folder.rglob("*"))))
        return f"s3://{self.name}/{prefix}"

    def remove(self):
        """SeaweedFS gives each bucket volumes of its own, and has only so many."""
        with suppress(self.client.exceptions.ClientError):
            self.client.delete_bucket(Bucket=self.name)


@contextmanager
def flaky(endpoint):
    """A proxy that fails one early request outright, and breaks off two downloads midway."""
    requests, downloads = count(), count()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if next(requests) == 1:
                server.failures += 1
                return self.send_error(503)
            with closing(HTTPConnection(endpoint.removeprefix("http://"))) as upstream:
                upstream.request(self.command, self.path, headers=dict(self.headers))
                response = upstream.getresponse()
                body = response.read()
            self.send_response_only(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.send_header("Connection", "close")
            self.end_headers()
            if body and "?" not in self.path and next(downloads) < 2:
                server.failures += 1
                body = body[: len(body) // 2]
            return self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        server.endpoint, server.failures = f"http://{HOST}:{server.server_port}", 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
