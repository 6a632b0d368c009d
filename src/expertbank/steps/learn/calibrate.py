"""Adds the new expert to the champion's, and calibrates the bank that they make."""

from pathlib import Path

from expertbank import progress
from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank, save_bank
from expertbank.evaluation.metrics import mean
from expertbank.held_out.regression import calibrate_under_policy
from expertbank.steps.learn import embed
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace


def calibrate(
    request: LearnRequest, parent: Path, work: Workspace, new_expert: Path, bank: Path
) -> None:
    progress.announce("Calibrating")
    validation, trained = embed.load_with_images(work, "val"), load_bank(new_expert)
    expert = calibrate_expert(trained.expert(request.task), validation)
    if expert.backbone:
        without = expert.run(validation.features).probabilities.argmax(dim=1) == validation.targets
        progress.announce(
            f"  Validation accuracy within the task: {expert.calibration.accuracy:.1%} with the "
            f"backbone, {mean(without):.1%} without"
        )
    champion = load_bank(parent) if manifest.holds_bank(parent) else trained
    grown = champion.with_expert(expert, trained.trunk)
    samples, seed = {request.task: validation}, request.settings.seed
    save_bank(calibrate_under_policy(grown, samples, request.policy, seed), bank)
