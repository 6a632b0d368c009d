"""Registers the choice for video with the expert that it belongs to, as a new version."""

from collections.abc import Mapping

from expertbank import progress
from expertbank.bank.storage import manifest, serialization
from expertbank.errors import OutageError
from expertbank.registry import gate
from expertbank.registry.lock import locked
from expertbank.registry.publishing import Release, publish
from expertbank.registry.store import Registry
from expertbank.registry.version import Verdict, Version
from expertbank.scratch import scratch
from expertbank.steps import checkout
from expertbank.steps.request import Request
from expertbank.steps.video.choose_smoother import choose
from expertbank.steps.workspace import Workspace
from expertbank.video.results import FOLDER


def register_choice(request: Request, work: Workspace, tags: Mapping[str, str] = {}) -> Version:
    """The champion may have learned other tasks meanwhile, but must still hold that expert."""
    steadying, results = choose(request, work)
    progress.stage("Registering")
    registry = Registry(request.bank, request.home)
    with locked(registry) as confirm, scratch() as folder:
        if (earlier := registry.made_by(request.id)) and earlier.aliases:
            return earlier  # A retry of a step that had in fact finished
        checkout.checkout(request, champion := folder / "champion")
        if manifest.tasks(work.bank)[0] not in manifest.tasks(champion):
            raise OutageError(
                f"The expert of {request.task} left the champion during this run. Run it again."
            )
        serialization.save(
            serialization.load(champion).with_steadying(request.task, steadying), folder / "bank"
        )
        verdict = gate.judge([], request.policy)
        release = Release(
            title=f"adaptify {request.task}",
            bank=folder / "bank",
            parent=checkout.version_of(champion),
            verdict=Verdict(verdict.outcome, verdict.reasons, results.notes),
            policy=request.policy,
            parameters={
                "task": request.task,
                "chosen": results.chosen,
                "adaptify": steadying.parameters,
            },
            metrics=results.metrics(),
            tags={"request": request.id, **tags},
            artifacts={FOLDER: work.evaluation},
        )
        return publish(registry, release, confirm)
