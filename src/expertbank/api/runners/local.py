"""Ways to run the steps of one request, or of several that register as one version."""

import shutil
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from expertbank import progress, records
from expertbank.cluster import Cluster
from expertbank.errors import ExpertbankError, UsageError
from expertbank.registry.lock import require_reach
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.settings import RUNNERS
from expertbank.steps import failure
from expertbank.steps.checkout import checkout
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.learn.validate import validate
from expertbank.steps.request import Request
from expertbank.steps.workspace import Workspace


def run(requests: Sequence[Request], runner: str, cluster: Cluster) -> None:
    if runner not in RUNNERS:
        raise UsageError(f"The runner {runner!r} is none of {', '.join(RUNNERS)}.")
    registry = Registry(requests[0].bank, requests[0].home)
    require_reach(registry)  # Before the work, and not after it
    with scratch() as folder:
        if runner == "kfp":
            from expertbank.api.runners import kubeflow

            kubeflow.run(requests, cluster, folder)
        else:
            with resumable(requests, registry.home / "checkpoints") as asked:
                (kfp_local if runner == "kfp-local" else in_process)(asked, folder)


@contextmanager
def resumable(requests: Sequence[Request], root: Path) -> Iterator[list[Request]]:
    """Gives each task a folder for checkpoints, which stays until a run of it has ended well."""
    names = ([each.bank, each.task, bool(each.adaptation)] for each in requests)
    folders = [root.resolve() / records.digest(name)[:12] for name in names]
    yield [replace(r, checkpoints=str(f)) for r, f in zip(requests, folders, strict=True)]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def in_process(requests: Sequence[Request], folder: Path) -> None:
    parent = folder / "parent"
    checkout(requests[0], parent)
    if requests[0].adaptation:
        from expertbank.steps.video.register_smoother import register_choice

        try_methods(requests[0], parent, work := Workspace.of(folder, requests[0].task))
        register_choice(requests[0], work)
        return
    new = [
        request
        for request in requests
        if admit(request, parent, Workspace.of(folder, request.task))
    ]
    if not new:
        return

    from expertbank.steps.learn.register import Candidate, gathered, register

    for request in new:
        make_expert(request, parent, Workspace.of(folder, request.task))
    candidate = None
    if len(new) == 1:  # Outside the lock. Several tasks are joined, one by one, under it.
        work = Workspace.of(folder, new[0].task)
        assess(new[0], parent, work)
        candidate = Candidate(parent, work.bank, [work.evaluation])
    register(gathered(new, folder), candidate)


def admit(request: Request, parent: Path, work: Workspace) -> bool:
    """Whether there is anything to learn. Refused or known data never waits for torch's import."""
    ingest(request, work.dataset)
    return validate(request, work.dataset, parent, work.findings)


def make_expert(request: Request, parent: Path, work: Workspace) -> None:
    """The small network trains on one core, and meanwhile the others take the held-out splits."""
    from expertbank.steps.learn import embed, plan, train

    if plan.plan(request, work.dataset, parent, work.features).shards > 1:
        # Side by side, a large task would need more memory, and save little of its time.
        embed.embed(work.dataset, work.features, embed.HELD_OUT)
        train.train(work.dataset, work.features, work.newcomer)
        return
    backbone = train.prepare(work.dataset, work.features)
    with ThreadPoolExecutor(1) as beside:
        training = beside.submit(train.finish, work.dataset, work.features, backbone, work.newcomer)
        embed.embed(work.dataset, work.features, embed.HELD_OUT)
        training.result()


def assess(request: Request, parent: Path, work: Workspace) -> None:
    from expertbank.steps.learn import calibrate, evaluate

    calibrate.calibrate(request, parent, work.newcomer, work, work.bank)
    evaluate.evaluate(request, parent, work.bank, work, work.evaluation)


def try_methods(request: Request, parent: Path, work: Workspace) -> None:
    from expertbank.steps.video import prepare_videos, try_smoother

    for method in prepare_videos.screen(request, parent, work):
        try_smoother.adaptify(request, work, method)


def kfp_local(requests: Sequence[Request], folder: Path) -> None:
    """The compiled graph, under KFP's own runner, with one process a component."""
    from kfp import local

    from expertbank.pipelines.graphs import graph_for

    error_file, workspace = str(folder / "error.json"), folder / "workspace"
    workspace.mkdir()
    local.init(local.SubprocessRunner(use_venv=False), str(folder / "artifacts"), str(workspace))
    requests = [replace(request, error_file=error_file) for request in requests]
    graph, arguments = graph_for(requests, cluster=None)
    try:
        with progress.quiet_output(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You may be attemping")  # KFP's own spelling
            graph(**arguments)
    except RuntimeError as error:
        unexpected = ExpertbankError("A step of the pipeline failed. Its log is above.")
        raise failure.recover(error_file) or unexpected from error
