"""Adds the new expert to the champion's, and calibrates the bank that they make."""

from pathlib import Path

from expertbank import progress
from expertbank.bank import calibration, manifest, storage
from expertbank.steps import embed
from expertbank.steps.request import Request


def calibrate(request: Request, parent: Path, newcomer: Path, features: Path, bank: Path) -> None:
    progress.stage("Calibrating")
    validation = embed.load(features, "val")
    new = storage.load(newcomer)
    expert = calibration.calibrate_expert(new.expert(request.task), validation)
    old = storage.load(parent) if manifest.holds_bank(parent) else new
    grown = old.with_experts([expert], new.trunk)
    seed = request.settings.seed
    storage.save(calibration.calibrate_routing(grown, {request.task: validation}, seed), bank)
