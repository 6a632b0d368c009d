"""Logs the run, registers the bank as a new version, and lets the gate decide on it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from expertbank import progress
from expertbank.bank.storage import manifest
from expertbank.registry import erasures, gate
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction, register_once
from expertbank.registry.version import Version, artifact_folder
from expertbank.settings import Policy
from expertbank.steps.learn.calibrate import calibrate
from expertbank.steps.learn.evaluate import GateInput, evaluate
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace


@dataclass(frozen=True)
class TrainedTask:
    """A task whose expert is trained, and has not joined a bank yet."""

    request: LearnRequest
    work: Workspace
    findings: Path
    new_expert: Path


@dataclass(frozen=True)
class Candidate:
    """The bank that trained tasks make with one version, and an evaluation for each of them."""

    parent: int | None
    bank: Path
    evaluations: Sequence[Path]

    def is_current(self, champion: int | None, policy: Policy) -> bool:
        """Tell whether it was built on this champion, and measured as this policy asks."""
        measured_on = {GateInput.read(each).regression_set for each in self.evaluations}
        return self.parent == champion and measured_on == {policy.regression_set}


def find_trained(requests: Iterable[LearnRequest], scratch: Path | str) -> list[TrainedTask]:
    """Return the tasks that have been trained in a run's scratch space."""
    workspaces = ((request, Workspace.of(scratch, request.task)) for request in requests)
    return [
        TrainedTask(request, work, work.findings, work.new_expert)
        for request, work in workspaces
        if manifest.holds_bank(work.new_expert)
    ]


def build_candidate(
    tasks: Sequence[TrainedTask], parent: Path, parent_number: int | None, folder: Path
) -> Candidate:
    """Add the tasks one by one to the bank in `parent`, and then evaluate each of them."""
    banks = [parent, *(folder / f"bank-{index}" for index in range(len(tasks)))]
    evaluations = [folder / f"evaluation-{index}" for index in range(len(tasks))]
    steps = list(zip(tasks, pairwise(banks), evaluations, strict=True))
    for task, (before, bank), _ in steps:
        last = calibrate(task.request, before, task.work, task.new_expert, bank)
    for task, (before, bank), evaluation in steps:
        calibrated = last if bank == banks[-1] else None
        evaluate(task.request, before, task.work, bank, evaluation, calibrated, finished=banks[-1])
    return Candidate(parent_number, banks[-1], evaluations)


def register(
    tasks: Sequence[TrainedTask], candidate: Candidate | None = None, tags: Mapping[str, str] = {}
) -> Version | None:
    """Register one version with all the tasks, or return None if the champion holds them already.

    Only this step takes the lock. If the champion is no longer the candidate's parent, the new
    experts join the current champion, and are calibrated and evaluated again.
    """

    def prepare(transaction: Transaction) -> NewVersion | None:
        for each in tasks:
            asked_at = float(each.work.asked_at.read_text())
            erasures.require_none_since(transaction.registry, each.request.task, asked_at)
        policy = transaction.policy.changed_by(request.policy)
        if candidate and candidate.is_current(transaction.champion_number, policy):
            return _new_version(tasks, candidate, policy, tags)
        if candidate:
            progress.announce("The champion or the policy has changed since this run began")
        parent = transaction.champion_bank()
        held = manifest.tasks(parent)
        if not (new := [each for each in tasks if manifest.tasks(each.new_expert)[0] not in held]):
            return None
        rebuilt = build_candidate(new, parent, transaction.champion_number, transaction.folder)
        return _new_version(new, rebuilt, policy, tags)

    request = tasks[0].request
    return register_once(Registry(request.bank, request.home), request.id, request.user, prepare)


def _new_version(
    tasks: Sequence[TrainedTask], candidate: Candidate, policy: Policy, tags: Mapping[str, str]
) -> NewVersion:
    names = [each.request.task for each in tasks]
    inputs = list(map(GateInput.read, candidate.evaluations))
    parameters = {each.request.task: _parameters(each.new_expert) for each in tasks}
    artifacts: dict[str, Path] = {}
    for each, evaluation in zip(tasks, candidate.evaluations, strict=True):
        for kind, folder in (("data", each.findings), ("evaluation", evaluation)):
            artifacts[artifact_folder(kind, each.request.task, names)] = folder
    return NewVersion(
        title=f"learn {names[0]}" if len(names) == 1 else f"backfill {len(names)} tasks",
        bank=candidate.bank,
        verdict=gate.decide([each.comparison for each in inputs], policy),
        learned=names,
        policy=policy,
        parameters=parameters if len(names) > 1 else parameters[names[0]],
        metrics=_metrics(inputs),
        tags=tags,
        artifacts=artifacts,
    )


def _metrics(inputs: Sequence[GateInput]) -> dict[str, float]:
    """Join the metrics of a backfill's tasks. What an old task loses to each of them adds up."""
    metrics: dict[str, float] = {}
    for key, value in (item for each in inputs for item in each.metrics.items()):
        is_loss = key.startswith(("estimated_loss/", "regression_loss/"))
        metrics[key] = value + (metrics.get(key, 0) if is_loss else 0)
    # The tasks themselves were measured in the finished bank, and need no estimate.
    tasks = [each.comparison.task for each in inputs]
    needless = {f"estimated_{kind}/{task}" for kind in ("loss", "accuracy") for task in tasks}
    return {key: value for key, value in metrics.items() if key not in needless}


def _parameters(new_expert: Path) -> dict[str, Any]:
    (entry,) = manifest.read(new_expert)["experts"]
    task = manifest.task_of(entry)
    name, precision = manifest.trunk_name(new_expert), manifest.precision(new_expert)
    parameters = task.settings | {
        "task": task.name,
        "classes": list(task.classes),
        "data_digest": task.digest,
        "trunk": {"name": name, "size": task.scale.size, "precision": precision},
    }
    if "harmful_views" in entry:
        parameters["harmful_views"] = entry["harmful_views"]
    if "backbone" in entry:
        parameters["backbone"] = parameters["backbone"] | entry["backbone"]["design"]
    return parameters
