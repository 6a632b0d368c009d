"""Finds the addresses that a run's pods need, and refuses those that they could not reach."""

import ipaddress
import os
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from expertbank.cluster import Cluster
from expertbank.data.layouts import medmnist
from expertbank.data.sources import s3
from expertbank.errors import UsageError
from expertbank.registry import lock
from expertbank.registry.store import Registry
from expertbank.steps.checkout import policy_of
from expertbank.steps.request import Request


def with_host(cluster: Cluster) -> Cluster:
    if not (host := cluster.host or os.environ.get("KF_PIPELINES_ENDPOINT")):
        raise UsageError("Name Kubeflow's address with --kfp-host, or KF_PIPELINES_ENDPOINT.")
    return replace(cluster, host=host.rstrip("/"))


def for_requests(requests: Sequence[Request], cluster: Cluster) -> Cluster:
    """Return the cluster with every address filled in, if pods can read the requests' sources."""
    cluster, first = with_host(cluster), requests[0]
    sources = [source for request in requests for source in request.sources]
    for source in (*sources, policy_of(first).regression_set, cluster.outbox):
        if source and not (s3.is_s3_uri(source) or source.startswith(medmnist.SCHEME)):
            raise UsageError(f"Pods cannot reach {source}. Upload it, and name it as s3://...")
    return as_pods_see_it(Registry(first.bank, first.home), cluster)


def as_pods_see_it(registry: Registry, cluster: Cluster) -> Cluster:
    if not registry.uri.startswith(("http://", "https://")):
        raise UsageError(
            f"Pods cannot reach the registry at {registry}. Set MLFLOW_TRACKING_URI to a server."
        )
    seen = replace(
        cluster,
        tracking_uri=cluster.tracking_uri or _require_shareable(registry.uri, "tracking_uri"),
        s3_endpoint=cluster.s3_endpoint or _require_shareable(s3.endpoint(), "s3_endpoint"),
        mlflow_pages=cluster.mlflow_pages or for_browsers(str(registry)),
    )
    folder = lock.reachable_folder(registry) or cluster.lock or lock.proposed(registry)
    if not s3.is_s3_uri(folder):
        raise UsageError(
            f"Pods cannot reach the bank's lock at {folder}. It must be in S3: see EXPERTBANK_LOCK."
        )
    return replace(seen, lock=folder)


def for_browsers(address: str) -> str | None:
    """Return the address, unless it is a Service's name, which only the cluster knows."""
    name = urlsplit(address).hostname or ""
    is_service = "svc" in name.split(".") or name.startswith("ml-pipeline")
    return None if is_service or ("." not in name and name != "localhost") else address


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
