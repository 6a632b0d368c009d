"""MLflow's own scoring server, around a model that may change while it runs."""

import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from fastapi import FastAPI, Response
from mlflow.models import Model
from mlflow.pyfunc import PyFuncModel, scoring_server

from expertbank.errors import UsageError
from expertbank.registry.served import SIGNATURE


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port} ({error}). Pass another --host or --port."
        ) from error


def run(model: object, is_ready: Callable[[], bool], listener: socket.socket) -> None:
    """Answer requests until the process is asked to stop. `model` has MLflow's `predict`."""
    app = FastAPI(openapi_url=None)

    @app.get("/ping")
    @app.get("/health")
    async def ping() -> Response:
        return Response("\n", 200 if is_ready() else 503)

    app.mount("/", scoring_server.init(PyFuncModel(Model(signature=SIGNATURE), model)))
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
