"""Runs the steps one after another, in this process. `pipelines/graphs.py` has the same order.

The steps that need torch are imported late, so that refused or known data never waits for it.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from expertbank.steps.checkout import checkout, version_of
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.learn.validate import validate
from expertbank.steps.request import LearnRequest, Request, VideoRequest
from expertbank.steps.workspace import Workspace

if TYPE_CHECKING:
    from expertbank.bank.experts.smoother import SmootherSpec
    from expertbank.steps.learn.register import Candidate, TrainedTask
    from expertbank.video.results import Results


def run(requests: Sequence[Request], folder: Path) -> None:
    first, parent = requests[0], folder / "parent"
    checkout(first, parent)
    if isinstance(first, VideoRequest):
        from expertbank.steps.video.register_smoother import register_smoother

        work = Workspace.of(folder, first.task)
        register_smoother(first, work, *find_smoother(first, parent, work))
    elif new := admit(
        [each for each in requests if isinstance(each, LearnRequest)], parent, folder
    ):
        from expertbank.steps.learn.register import register

        register(*learn(new, parent, version_of(parent), folder))


def admit(requests: Sequence[LearnRequest], parent: Path, folder: Path) -> list[LearnRequest]:
    """Ingest and validate every task before any trains, and return those that are new."""
    new = []
    for request in requests:
        work = Workspace.of(folder, request.task)
        ingest(request, work)
        if validate(request, parent, work, work.findings):
            new.append(request)
    return new


def learn(
    requests: Sequence[LearnRequest],
    parent: Path,
    parent_number: int | None,
    folder: Path,
    sibling: Path | None = None,
) -> tuple[list[TrainedTask], Candidate]:
    """Train the admitted tasks, and add them to the bank in `parent`."""
    from expertbank.steps.learn.embed import embed, parts
    from expertbank.steps.learn.plan import plan
    from expertbank.steps.learn.register import build_candidate, find_trained
    from expertbank.steps.learn.train import train

    for request in requests:
        work = Workspace.of(folder, request.task)
        for part in parts(plan(request, parent, work, sibling)):
            embed(work, part)
        train(work, work.new_expert)
    trained = find_trained(requests, folder)
    return trained, build_candidate(trained, parent, parent_number, folder)


def find_smoother(
    request: VideoRequest, parent: Path, work: Workspace
) -> tuple[SmootherSpec, Results]:
    """Prepare the videos, try every smoother on them, and return the best with all results."""
    from expertbank.steps.video.choose_smoother import choose_smoother
    from expertbank.steps.video.prepare_videos import prepare_videos
    from expertbank.steps.video.try_smoother import try_smoother

    for name in prepare_videos(request, parent, work):
        try_smoother(request, work, name)
    return choose_smoother(request, work)
