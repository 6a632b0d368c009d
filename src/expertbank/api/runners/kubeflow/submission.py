"""Submits a run to a Kubeflow host, and waits for it."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import kfp.compiler

from expertbank import progress
from expertbank.api.runners.kubeflow import addresses
from expertbank.api.runners.kubeflow.backend import ENDED, Backend
from expertbank.cluster import DEADLINES, RETRY_POLICIES, Cluster
from expertbank.data.sources import locations, s3
from expertbank.errors import ExpertbankError, OutageError
from expertbank.pipelines.graphs import graph_for
from expertbank.steps import failure, links
from expertbank.steps.request import Request

POLL_SECONDS = 5


def run(requests: Sequence[Request], cluster: Cluster, folder: Path) -> None:
    """Submit the run and wait for it. If an earlier process submitted it, only wait.

    A backend that has no retry policies passes over some failures of a pod, and which ones depends
    on its release. So there, the whole run is submitted again.
    """
    backend = Backend(addresses.for_requests(requests, cluster))
    cluster = backend.cluster
    sent = [_for_pods(request, cluster) for request in requests]
    for retries in reversed(
        range(1 if cluster.is_at_least(RETRY_POLICIES) else cluster.retries + 1)
    ):
        submitted = _submit(backend, sent, folder)
        where = links.run_page(cluster.kubeflow_pages, submitted.run_id)
        where = where or f"{cluster.host}, as the run {submitted.run_id}"
        progress.announce(f"Running at {where}")
        state = _wait(backend, submitted, sent)
        errors = list(filter(None, map(_collect, requests, sent, strict=True)))
        if state == "SUCCEEDED":
            return
        final = [error for error in errors if not isinstance(error, OutageError)]
        if final or state != "FAILED" or not retries:
            raise [*final, *errors, _unexplained(state, where)][0]
        progress.announce("The run broke off, and is submitted again")


def _submit(backend: Backend, requests: Sequence[Request], folder: Path) -> Any:
    first = requests[0]
    name = f"{first.task if len(requests) == 1 else 'backfill'} {first.id}"
    if earlier := backend.find_run(name):
        return earlier
    graph, arguments = graph_for(requests, backend.cluster)
    kfp.compiler.Compiler().compile(graph, str(package := folder / "pipeline.yaml"))
    return backend.submit(name, package, arguments)


def _wait(backend: Backend, submitted: Any, sent: Sequence[Request]) -> str:
    """Return the state in which the run ends. One whose pods never get their volume is ended."""
    cluster, has_started = backend.cluster, False
    since = time.monotonic()
    while (state := backend.state(submitted.run_id)) not in ENDED:
        has_started = has_started or any(locations.stamp(str(each.start_file)) for each in sent)
        minutes = (time.monotonic() - since) / 60
        # From release 2.17 the backend keeps this deadline, and then empties the volume.
        if minutes > 60 * cluster.deadline_hours and not cluster.is_at_least(DEADLINES):
            backend.terminate(submitted.run_id)
            raise ExpertbankError(
                f"The run was ended after {cluster.deadline_hours} hours. Its volume may still "
                f"hold images, so delete the run {submitted.run_id} in Kubeflow.",
                anonymous=True,
            )
        if not has_started and minutes > cluster.start_minutes:
            backend.terminate(submitted.run_id)
            raise ExpertbankError(
                f"No step started within {cluster.start_minutes:g} minutes, so the run was ended. "
                f"Most likely its volume ({cluster.workspace_size}, {cluster.access_mode}) cannot "
                "be bound, its image cannot be pulled, or no node has room for it. 'kubectl "
                "describe pvc,pods' tells which, and the --cluster file sets each.",
                anonymous=True,
            )
        time.sleep(POLL_SECONDS)
    return state


def _unexplained(state: str, where: str) -> ExpertbankError:
    advice = " A step may have run out of memory, or lost its node." * (state == "FAILED")
    return ExpertbankError(f"The pipeline ended as {state}.{advice} See {where}")


def _for_pods(request: Request, cluster: Cluster) -> Request:
    """Have pods leave the report and any error beside the source, which has those names anyway."""
    beside, given = str(cluster.lock), request.sources[0]
    if s3.is_s3_uri(given):
        source = s3.Address.parse(given)
        beside = str(s3.Address(source.bucket, source.key.rstrip("/").rpartition("/")[0]))
    outbox = locations.join(cluster.outbox or beside, f".expertbank-{request.id}", request.task)
    return replace(
        request,
        report=request.report and f"{outbox}.html",
        error_file=f"{outbox}.json",
        start_file=f"{outbox}.started",
        kubeflow_pages=cluster.kubeflow_pages,
        mlflow_pages=cluster.mlflow_pages,
    )


def _collect(asked: Request, sent: Request) -> ExpertbankError | None:
    """Empty the outbox. Move the report to where it was asked for, and return any step's error."""
    assert sent.error_file and sent.start_file
    error = failure.recover(sent.error_file)
    if asked.report and sent.report and (page := locations.read(sent.report)):
        locations.write(asked.report, page, private=asked.has_private_report)
        locations.remove(sent.report)
        if error:
            error.args = (str(error).replace(sent.report, asked.report),)
    for file in (sent.error_file, sent.start_file, sent.own_file):
        locations.remove(file)
    return error
