"""The served model beside `expertbank.predict` in a running Python process, on the same files.

The clients run on the same machine. Their requests are encoded before the clock starts.
"""

import base64
import json
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from time import sleep

import harness
import inputs
import psutil

import expertbank

CLIENTS, SCANS = 8, 300
SERVERS = {
    "expertbank serve": "expertbank serve",
    "mlflow models serve": "mlflow models serve -m models:/expertbank@champion --env-manager local",
}


@contextmanager
def served(command: str, home: Path) -> Iterator[int]:
    """Start a server, and give its port once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db", "PATH": path}
    arguments = f"{command} --host 127.0.0.1 --port {port}".split()
    with open(home.with_name("server.log"), "w") as log:
        server = psutil.Popen(arguments, env=environment, stdout=log, stderr=log)
    try:
        while server.poll() is None and not is_ready(port):
            sleep(0.2)
        yield port
    finally:
        for process in (*server.children(recursive=True), server):
            process.terminate()


def is_ready(port: int) -> bool:
    with suppress(OSError):
        (connection := HTTPConnection("127.0.0.1", port)).request("GET", "/ping")
        return connection.getresponse().status == 200
    return False


def request(files: Sequence[Path]) -> bytes:
    rows = [{"image": base64.b64encode(file.read_bytes()).decode()} for file in files]
    return json.dumps({"dataframe_records": rows}).encode()


def post(port: int, bodies: Sequence[bytes]) -> None:
    """Send requests one after another, as one client."""
    connection = HTTPConnection("127.0.0.1", port)
    for body in bodies:
        connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
        assert json.load(connection.getresponse())["predictions"]


def post_side_by_side(port: int, bodies: Sequence[bytes], clients: int) -> None:
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(partial(post, port), (bodies[each::clients] for each in range(clients))))


def main(folder: Path) -> None:
    home = inputs.learned(inputs.DATA / "breast", folder / "bank-of-scans") / "home"
    large = sorted(inputs.photographs(folder / "photographs", 100).rglob("*.jpg"))
    scans = sorted(inputs.scans(folder / "some-scans", SCANS).iterdir())
    singly = [request([each]) for each in scans]
    cases = {
        f"{len(large)} JPEGs of 12 megapixels, in one request": (large, [request(large)], 1),
        f"{SCANS} scans, one a request, from {CLIENTS} clients": (scans, singly, CLIENTS),
        f"{SCANS} scans, one a request, from one client": (scans, singly, 1),
    }
    with ExitStack() as running:
        ports = {name: running.enter_context(served(c, home)) for name, c in SERVERS.items()}
        for title, (files, *sent) in cases.items():
            calls = {"Python, in one call": partial(expertbank.predict, files, home=home)}
            calls |= {name: partial(post_side_by_side, port, *sent) for name, port in ports.items()}
            harness.compare(title, {name: partial(harness.timed, c) for name, c in calls.items()})


if __name__ == "__main__":
    harness.in_folder(main)
