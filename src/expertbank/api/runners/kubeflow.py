"""Submits a run to a Kubeflow host, and waits for it."""

import ipaddress
import json
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import kfp.compiler
from kfp.client import ServiceAccountTokenVolumeCredentials
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from expertbank import progress
from expertbank.cluster import Cluster
from expertbank.data.layouts import medmnist
from expertbank.data.sources import locations, s3
from expertbank.errors import ExpertbankError, OutageError, UsageError
from expertbank.pipelines.graphs import graph_for
from expertbank.registry import lock
from expertbank.registry.store import Registry
from expertbank.steps import failure, links
from expertbank.steps.checkout import policy_of
from expertbank.steps.request import Request

POLL_SECONDS, TIMEOUT_SECONDS = 5, 120
ENDED = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")

warnings.filterwarnings("ignore", "This client only works with Kubeflow Pipeline v2")


def run(requests: Sequence[Request], cluster: Cluster, folder: Path) -> None:
    """Submit the run and wait for it. If an earlier process submitted it, only wait."""
    cluster = as_pods_see_it(requests, cluster)
    sent = [_for_pods(request, cluster) for request in requests]
    with _explain_errors(cluster):
        client = _connect(cluster)
        run_id = _submit(client, sent, cluster, folder)
        link = links.run_page(cluster.host, run_id)
        progress.announce(f"Running at {link}")
        while (state := _call(client.get_run, run_id).state) not in ENDED:
            time.sleep(POLL_SECONDS)

    errors = list(filter(None, map(_collect, requests, sent, strict=True)))
    if state != "SUCCEEDED":
        raise errors[0] if errors else ExpertbankError(f"The pipeline ended as {state}. See {link}")


def _for_pods(request: Request, cluster: Cluster) -> Request:
    """Have pods leave the report and any error beside the source, which has those names anyway."""
    beside, given = str(cluster.lock), request.sources[0]
    if s3.is_s3_uri(given):
        source = s3.Address.parse(given)
        beside = str(s3.Address(source.bucket, source.key.rstrip("/").rpartition("/")[0]))
    outbox = locations.join(cluster.outbox or beside, f".expertbank-{request.id}", request.task)
    report = request.report and f"{outbox}.html"
    return replace(request, report=report, error_file=f"{outbox}.json", kfp_host=cluster.host)


def _collect(asked: Request, sent: Request) -> ExpertbankError | None:
    """Move the report to where it was asked for, and return the error of any failed step."""
    assert sent.error_file
    if error := failure.recover(sent.error_file):
        locations.remove(sent.error_file)
    if asked.report and sent.report and (page := locations.read(sent.report)):
        locations.write(asked.report, page)
        locations.remove(sent.report)
        if error:
            error.args = (str(error).replace(sent.report, asked.report),)
    return error


def as_pods_see_it(requests: Sequence[Request], cluster: Cluster) -> Cluster:
    """Return the cluster with every address filled in, and refuse those that pods cannot reach."""
    host = cluster.host or os.environ.get("KF_PIPELINES_ENDPOINT")
    if not host:
        raise UsageError("--runner kfp needs --kfp-host, or KF_PIPELINES_ENDPOINT.")
    first = requests[0]
    sources = [source for request in requests for source in request.sources]
    for source in (*sources, policy_of(first).regression_set, cluster.outbox):
        if source and not (s3.is_s3_uri(source) or source.startswith(medmnist.SCHEME)):
            raise UsageError(f"Pods cannot reach {source}. Upload it, and name it as s3://...")
    registry = Registry(first.bank, first.home)
    if not registry.uri.startswith(("http://", "https://")):
        raise UsageError(
            f"Pods cannot reach the registry at {registry}. Set MLFLOW_TRACKING_URI to a server."
        )
    seen = replace(
        cluster,
        host=host.rstrip("/"),
        tracking_uri=cluster.tracking_uri or _require_shareable(registry.uri, "tracking_uri"),
        s3_endpoint=cluster.s3_endpoint or _require_shareable(s3.endpoint(), "s3_endpoint"),
    )
    folder = lock.reachable_folder(registry) or cluster.lock or lock.proposed(registry)
    if not s3.is_s3_uri(folder):
        raise UsageError(
            f"Pods cannot reach the bank's lock at {folder}. It must be in S3: see EXPERTBANK_LOCK."
        )
    return replace(seen, lock=folder)


def _require_shareable(address: str | None, key: str) -> str | None:
    if address is None:
        return None
    parts = urlsplit(address)
    if parts.password:
        raise UsageError(
            f"A pipeline would show the password in its {key}. Put that in the Secret."
        )
    try:
        ip = ipaddress.ip_address(parts.hostname or "")
        is_local = ip.is_loopback or ip.is_unspecified
    except ValueError:
        is_local = (parts.hostname or "").split(".")[-1] == "localhost"
    if is_local:
        raise UsageError(
            f"Pods cannot reach {address}. Give the address that they know it by, "
            f"as {key} in a --cluster file."
        )
    return address


def _call[T](function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Call the client with a time limit. It has none, and would wait on a dead host for ever."""
    result: Future[T] = Future()

    def work() -> None:
        try:
            result.set_result(function(*arguments, **options))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()  # An executor would be joined at exit.
    return result.result(TIMEOUT_SECONDS)


def _connect(cluster: Cluster) -> kfp.Client:
    credentials = (
        ServiceAccountTokenVolumeCredentials(cluster.token_file) if cluster.token_file else None
    )
    return _call(
        kfp.Client,
        cluster.host,
        namespace=cluster.namespace or "kubeflow",
        existing_token=os.environ.get("KFP_TOKEN"),
        credentials=credentials,
    )


def _submit(client: kfp.Client, requests: Sequence[Request], cluster: Cluster, folder: Path) -> str:
    first = requests[0]
    name = f"{first.task if len(requests) == 1 else 'backfill'} {first.id}"
    with progress.quiet_output():  # The client prints links, and standard output is for results.
        experiment = _call(
            client.create_experiment, cluster.experiment, namespace=cluster.namespace
        )
        named = {
            "predicates": [{"key": "display_name", "operation": "EQUALS", "stringValue": name}]
        }
        earlier = _call(
            client.list_runs, experiment_id=experiment.experiment_id, filter=json.dumps(named)
        )
        for each in earlier.runs or []:
            if each.state == "SUCCEEDED" or each.state not in ENDED:
                return str(each.run_id)
        graph, arguments = graph_for(requests, cluster)
        package = str(folder / "pipeline.yaml")
        kfp.compiler.Compiler().compile(graph, package)
        submitted = _call(
            client.run_pipeline,
            experiment.experiment_id,
            name,
            package,
            arguments,
            service_account=cluster.service_account,
        )
    return str(submitted.run_id)


@contextmanager
def _explain_errors(cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except (HTTPError, TimeoutError) as error:
        raise OutageError(f"Cannot reach Kubeflow at {cluster.host}.") from error
    except ApiException as error:
        kind = UsageError if 400 <= error.status < 429 else OutageError
        raise kind(
            f"Kubeflow at {cluster.host} answered {error.status} {error.reason}. "
            "Check the host, the namespace and the token."
        ) from error
