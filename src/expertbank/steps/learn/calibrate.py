"""Adds the new expert to the champion's, and calibrates the bank that they make."""

from collections.abc import Sequence
from pathlib import Path

import torch

from expertbank import progress
from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.calibration.folds import Fold, trials_of
from expertbank.bank.calibration.routing import observe
from expertbank.bank.experts.expert import Expert
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank, save_bank
from expertbank.evaluation.metrics import mean
from expertbank.held_out.regression import calibrate_under_policy
from expertbank.steps.learn.cross_validate import CrossValidation
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace


def calibrate(
    request: LearnRequest, parent: Path, work: Workspace, new_expert: Path, bank: Path
) -> None:
    progress.announce("Calibrating")
    folds, trained = CrossValidation(work).folds(), load_bank(new_expert)
    expert = calibrate_expert(trained.expert(request.task), folds, trained.trunk.first_deep_feature)
    if expert.backbone:
        progress.announce(
            f"  Validation accuracy within the task: {expert.calibration.accuracy:.1%} with the "
            f"backbone, {_accuracy_without_backbone(expert, folds):.1%} without"
        )
    champion = load_bank(parent) if manifest.holds_bank(parent) else trained
    grown = champion.with_expert(expert, trained.trunk)
    observed = {request.task: observe(trials_of(grown, request.task, folds))}
    save_bank(calibrate_under_policy(grown, observed, request.policy, request.settings.seed), bank)


def _accuracy_without_backbone(expert: Expert, folds: Sequence[Fold]) -> float:
    right = []
    for fold in folds:
        sample = fold.sample[fold.unseen_by(expert)]
        predicted = fold.stand_in(expert).probabilities(sample.features).argmax(dim=1)
        right.append(predicted == sample.targets)
    return mean(torch.cat(right))
