"""Logs the run, registers the bank as a new version, and lets the gate decide on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from expertbank import progress, records
from expertbank.bank.storage import manifest
from expertbank.registry import gate
from expertbank.registry.lock import locked
from expertbank.registry.publishing import Release, publish
from expertbank.registry.store import CHAMPION, Registry
from expertbank.registry.version import Version
from expertbank.scratch import scratch
from expertbank.steps import checkout
from expertbank.steps.learn.calibrate import calibrate
from expertbank.steps.learn.evaluate import ASSESSMENT, Assessment, evaluate
from expertbank.steps.request import Request
from expertbank.steps.workspace import Workspace


@dataclass(frozen=True)
class Arrival:
    """A task that has been trained."""

    request: Request
    findings: Path
    newcomer: Path
    work: Workspace


@dataclass(frozen=True)
class Candidate:
    """The bank that some arrivals make of a parent, and an evaluation for each of them."""

    parent: Path
    bank: Path
    evaluations: Sequence[Path]


def gathered(requests: Iterable[Request], scratch: Path | str) -> list[Arrival]:
    """The tasks that have been trained in a run's scratch space."""
    spaces = ((request, Workspace.of(scratch, request.task)) for request in requests)
    return [
        Arrival(request, work.findings, work.newcomer, work)
        for request, work in spaces
        if manifest.holds_bank(work.newcomer)
    ]


def register(
    arrivals: Sequence[Arrival], candidate: Candidate | None = None, tags: Mapping[str, str] = {}
) -> Version | None:
    """One version for all arrivals, or None if the champion holds them already.

    Only this step takes the lock. If the champion is no longer the candidate's parent, the new
    experts join the current one, and are calibrated and evaluated again.
    """
    progress.stage("Registering")
    request = arrivals[0].request
    registry = Registry(request.bank, request.home)
    with locked(registry) as confirm, scratch() as folder:
        if (earlier := registry.made_by(request.id)) and earlier.aliases:
            return earlier  # A retry of a step that had in fact finished
        champion = registry.aliases().get(CHAMPION)
        if candidate is None or champion != checkout.version_of(candidate.parent):
            if candidate:
                progress.stage("The champion has moved since this run began")
            checkout.checkout(request, folder / "parent")
            held = manifest.tasks(folder / "parent")
            arrivals = [each for each in arrivals if manifest.tasks(each.newcomer)[0] not in held]
            if not arrivals:
                return None
            candidate = _grow(folder / "parent", arrivals, folder)
        return publish(registry, _release(arrivals, candidate, tags), confirm)


def _grow(parent: Path, arrivals: Sequence[Arrival], folder: Path) -> Candidate:
    bank, evaluations = parent, []
    for index, each in enumerate(arrivals):
        before, bank = bank, folder / f"bank-{index}"
        evaluations.append(folder / f"evaluation-{index}")
        calibrate(each.request, before, each.newcomer, each.work, bank)
        evaluate(each.request, before, bank, each.work, evaluations[-1])
    return Candidate(parent, bank, evaluations)


def _release(arrivals: Sequence[Arrival], candidate: Candidate, tags: Mapping[str, str]) -> Release:
    request, names = arrivals[0].request, [each.request.task for each in arrivals]
    assessments = [records.read(Assessment, each / ASSESSMENT) for each in candidate.evaluations]
    parameters = {each.request.task: _parameters(each) for each in arrivals}
    artifacts: dict[str, Path] = {}
    for each, evaluation in zip(arrivals, candidate.evaluations, strict=True):
        suffix = f"/{each.request.task}" if len(arrivals) > 1 else ""
        artifacts |= {f"data{suffix}": each.findings, f"evaluation{suffix}": evaluation}
    return Release(
        title=f"learn {names[0]}" if len(names) == 1 else f"backfill {len(names)} tasks",
        bank=candidate.bank,
        parent=checkout.version_of(candidate.parent),
        verdict=gate.judge([each.comparison for each in assessments], request.policy),
        learned=names,
        policy=request.policy,
        parameters=parameters if len(names) > 1 else parameters[names[0]],
        metrics={key: value for each in assessments for key, value in each.metrics.items()},
        tags={"request": request.id, **tags},
        artifacts=artifacts,
    )


def _parameters(arrival: Arrival) -> dict[str, Any]:
    (task,) = manifest.tasks(arrival.newcomer)
    trunk = {
        "name": manifest.read(arrival.newcomer)["trunk"]["name"],
        "size": task.scale.size,
        "precision": manifest.precision(arrival.newcomer),
    }
    data = {"task": task.name, "classes": list(task.classes), "data_digest": task.digest}
    backbone = manifest.read(arrival.newcomer)["experts"][0].get("backbone")
    fine_tuned = {"backbone": task.settings["backbone"] | backbone["design"]} if backbone else {}
    return task.settings | data | {"trunk": trunk} | fine_tuned
