"""Logs the run, registers the bank as a new version, and lets the gate decide on it."""

from dataclasses import asdict
from pathlib import Path

from expertbank import progress, records
from expertbank.bank import manifest
from expertbank.registry import gate
from expertbank.registry.publishing import Release, publish
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.steps import checkout
from expertbank.steps.calibrate import calibrate
from expertbank.steps.evaluate import ASSESSMENT, Assessment, evaluate
from expertbank.steps.request import Request


def register(
    request: Request,
    findings: Path,
    parent: Path,
    newcomer: Path,
    features: Path,
    bank: Path,
    evaluation: Path,
) -> None:
    """If another run has moved the champion meanwhile, the new expert joins that one instead."""
    progress.stage("Registering")
    registry = Registry(request.bank, request.home)
    with registry.lock(), scratch() as folder:
        champion = registry.find()
        if (champion and champion.number) != checkout.version_of(parent):
            progress.stage("The champion has moved since this run began")
            parent, bank, evaluation = folder / "parent", folder / "bank", folder / "evaluation"
            checkout.checkout(request, parent)
            calibrate(request, parent, newcomer, features, bank)
            evaluate(request, bank, features, evaluation)

        assessment = records.read(Assessment, evaluation / ASSESSMENT)
        (task,) = manifest.tasks(newcomer)
        trunk = {"name": manifest.read(bank)["trunk"]["name"], "size": task.scale.size}
        release = Release(
            title=f"learn {task.name}",
            bank=bank,
            parent=checkout.version_of(parent),
            verdict=gate.judge(assessment.measurements, request.policy),
            parameters=task.settings
            | {"task": task.name, "classes": list(task.classes), "data_digest": task.digest}
            | {"trunk": trunk, "policy": asdict(request.policy)},
            metrics=assessment.metrics,
            tags={"task": task.name, "request": request.id},
            artifacts={"data": findings, "evaluation": evaluation},
        )
        publish(registry, release)
