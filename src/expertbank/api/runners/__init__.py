"""Runs a request's steps: in this process, under KFP's local runner, or on a Kubeflow cluster."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from expertbank.cluster import Cluster
from expertbank.errors import UsageError
from expertbank.registry import checkpoints, lock
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.settings import RUNNERS
from expertbank.steps.request import Request, VideoRequest


def run(requests: Sequence[Request], runner: str, cluster: Cluster) -> None:
    """Run one request, or several `LearnRequest`s that register as one version."""
    if runner not in RUNNERS:
        raise UsageError(f"The runner {runner!r} is none of {', '.join(RUNNERS)}.")
    registry = Registry(requests[0].bank, requests[0].home)
    if runner != "kfp":  # What would stop the run at its end should stop it before the work.
        lock.require_usable(registry)
    with scratch() as folder:
        if runner == "kfp":
            from expertbank.api.runners.kubeflow import submission

            submission.run(requests, cluster, folder)
            return
        with resumable(requests, registry.home / checkpoints.FOLDER) as resuming:
            if runner == "kfp-local":
                from expertbank.api.runners import kfp_local

                kfp_local.run(resuming, folder)
            else:
                from expertbank.api.runners import local

                local.run(resuming, folder)


@contextmanager
def resumable[R: Request](requests: Sequence[R], root: Path) -> Iterator[list[R]]:
    """Give each request a folder for checkpoints, which stays until a run of it has ended well."""
    folders = [
        checkpoints.folder(root, each.bank, each.task, is_video=isinstance(each, VideoRequest))
        for each in requests
    ]
    yield [replace(r, checkpoints=str(f)) for r, f in zip(requests, folders, strict=True)]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
