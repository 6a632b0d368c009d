"""Adds the new expert to its domain, calibrates that, and estimates what old classes lose."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import torch

from expertbank import progress, records
from expertbank.bank.bank import Bank
from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.calibration.folds import Fold, Trial, trials_of
from expertbank.bank.calibration.simulation import observe
from expertbank.bank.domains.classification import classify_evidence
from expertbank.bank.experts.expert import Expert
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank, save_bank
from expertbank.data.dataset import Dataset
from expertbank.data.validation.summary import respelled
from expertbank.evaluation.estimate import estimate
from expertbank.evaluation.metrics import mean
from expertbank.held_out.regression import calibrate_under_policy
from expertbank.percentages import percent
from expertbank.steps.checkout import policy_of
from expertbank.steps.learn.cross_validate import Folded
from expertbank.steps.learn.names import require_free_name
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace

ESTIMATE = "estimate.json"


class Calibrated(NamedTuple):
    """A bank before and after a task has joined it, and that task's cross-validation."""

    parent: Bank | None
    grown: Bank
    folded: Folded
    trials: Sequence[Trial]

    @classmethod
    def load(cls, task: str, parent: Path, work: Workspace, bank: Path) -> Self:
        grown, folded = load_bank(bank), Folded.load(work)
        champion = load_bank(parent) if manifest.holds_bank(parent) else None
        return cls(champion, grown, folded, trials_of(grown, task, folded.folds))


def calibrate(
    request: LearnRequest, parent: Path, work: Workspace, new_expert: Path, bank: Path
) -> Calibrated:
    """Write the grown bank, and return what `evaluate` would otherwise load and derive again."""
    progress.announce("Calibrating its confidence")
    require_free_name(request, Dataset.open(work.dataset), parent)  # The champion may have moved.
    folded, trained = Folded.load(work), load_bank(new_expert)
    folds = folded.folds
    expert = calibrate_expert(trained.expert(request.task), folds, trained.trunk.first_deep_feature)
    if expert.backbone:
        progress.announce(
            f"  Validation accuracy within the task: {percent(expert.calibration.accuracy)} with "
            f"fine-tuning, {percent(_accuracy_without_backbone(expert, folds))} without"
        )
    champion = load_bank(parent) if manifest.holds_bank(parent) else Bank(trained.trunk)
    grown = champion.with_expert(expert, trained.trunk)
    before = champion.find_domain(name := grown.domain_of(request.task).name)
    progress.announce(f"  {request.task} {'is in' if before else 'starts'} the domain {name}")
    spelled = zip(expert.task.classes, grown.expert(request.task).task.classes, strict=True)
    for line in respelled(dict(spelled)):
        progress.announce(f"  {line}")

    observed = observe(trials := trials_of(grown, request.task, folds))
    grown = calibrate_under_policy(
        grown, {request.task: observed}, policy_of(request), request.settings.seed
    )
    domain = grown.domain_of(request.task)
    effect = estimate(before, domain, trials, classify_evidence(domain, observed.evidence).label)
    records.write(effect, work.features / ESTIMATE)
    save_bank(grown := grown.with_domain(replace(domain, recalls=effect.recalls)), bank)
    trials = [trial.calibrated_as(domain) for trial in trials]
    return Calibrated(champion if champion.tasks else None, grown, folded, trials)


def _accuracy_without_backbone(expert: Expert, folds: Sequence[Fold]) -> float:
    right = []
    for fold in folds:
        sample = fold.sample[fold.unseen_by(expert)]
        predicted = fold.stand_in(expert).probabilities(sample.features).argmax(dim=1)
        right.append(predicted == sample.targets)
    return mean(torch.cat(right))
