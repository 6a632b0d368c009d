"""Registers the chosen smoother with the expert that it belongs to, as a new version."""

from collections.abc import Mapping
from dataclasses import replace

from expertbank.bank.experts.smoother import SmootherSpec
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank, save_bank
from expertbank.errors import OutageError
from expertbank.registry import gate
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction, register_once
from expertbank.registry.version import Version
from expertbank.steps.request import VideoRequest
from expertbank.steps.workspace import Workspace
from expertbank.video.results import FOLDER, Results


def register_smoother(
    request: VideoRequest,
    work: Workspace,
    smoother: SmootherSpec,
    results: Results,
    tags: Mapping[str, str] = {},
) -> Version | None:
    """Register a version with the smoother. The champion must still hold the same expert."""

    def prepare(transaction: Transaction) -> NewVersion:
        champion, bank = transaction.champion_bank(), transaction.folder / "bank"
        if manifest.tasks(work.bank)[0] not in manifest.tasks(champion):
            raise OutageError(
                f"The expert of {request.task} left the champion during this run. Run it again.",
                anonymous=True,
            )
        save_bank(load_bank(champion).with_smoother(request.task, smoother), bank)
        chosen = {"task": request.task, "chosen": results.chosen, "adaptify": smoother.parameters}
        policy = transaction.policy.changed_by(request.policy)
        return NewVersion(
            title=f"adaptify {request.task}",
            bank=bank,
            verdict=replace(gate.decide([], policy), warnings=results.notes),
            policy=policy,
            parameters=chosen,
            metrics=results.metrics(),
            tags=tags,
            artifacts={FOLDER: work.evaluation},
        )

    return register_once(Registry(request.bank, request.home), request.id, request.user, prepare)
