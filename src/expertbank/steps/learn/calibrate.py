"""Adds the new expert to the champion's, and calibrates the bank that they make."""

from collections.abc import Mapping
from pathlib import Path

from expertbank import progress
from expertbank.bank.bank import Bank
from expertbank.bank.calibration import routers
from expertbank.bank.calibration.routers import Sample
from expertbank.bank.storage import manifest, serialization
from expertbank.held_out.images import regression_set
from expertbank.settings import Policy
from expertbank.steps.learn import embed
from expertbank.steps.request import Request
from expertbank.steps.workspace import Workspace


def calibrate(request: Request, parent: Path, newcomer: Path, work: Workspace, bank: Path) -> None:
    progress.stage("Calibrating")
    validation = embed.held_out(work, "val")
    new = serialization.load(newcomer)
    expert = routers.calibrate_expert(new.expert(request.task), validation)
    if expert.backbone and not expert.task.as_published:
        fast = (
            expert.probabilities(validation.features).argmax(dim=1) == validation.targets
        ).double()
        accuracies = (
            f"{expert.calibration.accuracy:.1%} with the backbone, {fast.mean():.1%} without"
        )
        progress.stage(f"  Validation accuracy within the task: {accuracies}")
    old = serialization.load(parent) if manifest.holds_bank(parent) else new
    grown = old.with_experts([expert], new.trunk)
    seed = request.settings.seed
    serialization.save(routed(grown, {request.task: validation}, request.policy, seed), bank)


def routed(bank: Bank, validation: Mapping[str, Sample], policy: Policy, seed: int) -> Bank:
    """Calibrate the routers. Backbones cannot read drawn features, so where they route, only a
    regression set can speak for the old tasks: its validation split, if it gives one."""
    if not bank.routing.as_published or len(bank.experts) == 1:
        return routers.calibrate_routing(bank, validation, seed)
    if not policy.regression_set:
        return routers.calibrate_routing(bank, validation, seed, search=False)
    with regression_set(policy.regression_set, ("val", "test"), bank) as images:
        return routers.calibrate_routing(bank, images.samples(bank) | dict(validation), seed)


def is_unsearched(bank: Bank, policy: Policy) -> bool:
    return bank.routing.as_published and len(bank.experts) > 1 and not policy.regression_set
