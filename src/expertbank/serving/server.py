"""MLflow's own scoring server, around a model that may change while it runs."""

import asyncio
import io
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
import uvicorn
from fastapi import FastAPI, Request, Response
from mlflow import MlflowException
from mlflow.models import Model
from mlflow.pyfunc import PyFuncModel, scoring_server

from expertbank import progress
from expertbank.errors import UsageError, for_log
from expertbank.registry.served import SIGNATURE

JSON = "application/json"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port} ({error}). Pass another --host or --port."
        ) from error
    # Otherwise each answer on an open connection would wait 40 ms between its header and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(model: object, is_ready: Callable[[], bool], listener: socket.socket) -> None:
    """Answer requests until the process is asked to stop. `model` has MLflow's `predict`."""
    app, checked = FastAPI(openapi_url=None), PyFuncModel(Model(signature=SIGNATURE), model)

    @app.get("/ping")
    @app.get("/health")
    async def ping() -> Response:
        return Response("\n", 200 if is_ready() else 503)

    @app.post("/invocations")
    async def invocations(request: Request) -> Response:
        kind = request.headers.get("content-type", "")
        return await asyncio.to_thread(_answer, checked, await request.body(), kind)

    app.mount("/", scoring_server.init(checked))
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _answer(model: PyFuncModel, body: bytes, kind: str) -> Response:
    try:
        if kind == JSON and (usual := _usual_request(body)):
            scoring_server.predictions_to_json(model.predict(*usual), answer := io.StringIO())
            return Response(answer.getvalue(), media_type=JSON)
        text, status, form = scoring_server.invocations(body, kind, model, SIGNATURE.inputs)
        return Response(text, status, media_type=form)
    except MlflowException as error:
        failure = error
    except Exception as error:
        progress.announce_error("A request failed", error)
        failure = MlflowException(for_log(error))
    return Response(failure.serialize_as_json(), failure.get_http_status_code(), media_type=JSON)


def _usual_request(body: bytes) -> tuple[pd.DataFrame, dict[str, Any]] | None:
    """Read `dataframe_records` and any `params`. MLflow would parse them twice, and copy them.

    Any other request, or a faulty one, is left to MLflow.
    """
    with suppress(ValueError, RecursionError):
        request = json.loads(body)
        if isinstance(request, dict) and request.keys() <= {"dataframe_records", "params"}:
            rows, params = request.get("dataframe_records"), request.get("params", {})
            if rows and isinstance(rows, list) and all(type(e) is dict for e in (*rows, params)):
                return pd.DataFrame(rows, dtype=object), params
    return None
