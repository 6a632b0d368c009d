"""Finds and deletes all that the registry holds of one task."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mlflow.entities import Run

from expertbank import progress, records
from expertbank.bank.storage.layout import domains_by_task
from expertbank.bank.storage.serialization import load_single_expert, save_bank
from expertbank.errors import DamagedBankError, UsageError
from expertbank.evaluation.clinical.measurement import MEASUREMENTS, Measurement
from expertbank.registry import checkpoints, keys
from expertbank.registry.artifacts import EXPERTS, MODEL, OUTLINE, REPORT, Artifacts
from expertbank.registry.cards import reporting
from expertbank.registry.move import Move
from expertbank.registry.removal import weights
from expertbank.registry.removal.holdings import Holdings
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction
from expertbank.registry.version import DIGEST, Version, artifact_folder
from expertbank.settings import CHALLENGER, CHAMPION
from expertbank.spelling import tidy
from expertbank.video import results

OUT_OF_REACH = (
    "The task's images, and the reports and spreadsheets that commands wrote for you.",
    "A landing zone's record and data report, until a watcher next looks at it.",
    "Copies and backups of the registry or of a version, and what a versioned S3 bucket keeps.",
    "DVC's outputs, cache, remotes and checkpoints.",
    "Kubeflow's artifacts and cache, and checkpoints in other folders or on other machines.",
    "Running servers. One that follows the champion drops it, and any other must be stopped.",
)


@dataclass(frozen=True)
class Erasure:
    """What `erase` will do or, once it is `done`, has done."""

    task: str
    champion: int | None
    """The champion, if it holds the task. It is registered again without it."""
    remaining: list[str]
    """The tasks that the champion holds afterwards."""
    versions: list[int]
    """The versions that hold the task. They lose their weights, and the task's reports."""
    runs: list[str]
    """The runs that hold it, and that no version of this bank lists."""
    checkpoints: list[str]
    set_aside: dict[int, list[str]]
    """By version, the other tasks' experts that are not in use, and are kept for `promote`."""
    abandoned: int | None
    """The challenger, if nothing of it is left to promote."""
    lost: list[str]
    """The other tasks' experts that cannot be kept, as the version that learned them is gone."""
    other_models: list[str]
    """The registered models that have a copy of such a version, which loses its weights too."""
    out_of_reach: list[str] = field(default_factory=lambda: list(OUT_OF_REACH))
    done: bool = False
    version: int | None = None
    """The champion afterwards."""
    warnings: list[str] = field(default_factory=list)


def plan(registry: Registry, task: str) -> Erasure:
    versions = registry.versions() if registry.model() else []
    known = dict.fromkeys(name for each in versions for name in each.tasks)
    task = task if task in known else tidy(task)
    holding = [each for each in versions if task in each.tasks]
    champion = next((each for each in versions if CHAMPION in each.aliases), None)
    holdings, runs = Holdings(versions), _other_runs(registry, task, holding)
    staying = holdings.held_by(v for v in versions if v is champion or v not in holding)
    at_risk = {each for each in holdings.held_by(holding) - staying if each.task != task}
    spare = {v.number: holdings.learned_by(v) & at_risk for v in holding if v.has_weights}
    run_ids = [run.info.run_id for run in runs]
    listing = map(registry.models_of, [*run_ids, *(each.run_id for each in holding)])
    models = {name for names in listing for name in names}
    challenger = next((each for each in holding if CHALLENGER in each.aliases), None)
    is_abandoned = challenger and set(challenger.learned) <= {task}
    planned = Erasure(
        task=task,
        champion=champion.number if champion and champion in holding else None,
        remaining=[each for each in champion.tasks if each != task] if champion else [],
        versions=[each.number for each in holding],
        runs=run_ids,
        checkpoints=list(map(str, _checkpoints(registry, task))),
        set_aside={number: sorted(dict(each)) for number, each in spare.items() if each},
        abandoned=challenger.number if challenger and is_abandoned else None,
        lost=list(map(str, sorted(at_risk.difference(*spare.values())))),
        other_models=sorted(models - {registry.name}),
    )
    if not (planned.versions or planned.runs or planned.checkpoints):
        registry.require_model()
        raise UsageError(f"The bank has never had a task {task!r}. It has had: {', '.join(known)}.")
    return planned


def carry_out(transaction: Transaction, planned: Erasure, reason: str | None) -> list[str]:
    """Delete the files, which the champion no longer needs, and return any warnings.

    It is safe to do this again.
    """
    registry, task, warnings = transaction.registry, planned.task, []
    versions = list(map(registry.get, planned.versions))
    for version in progress.track(versions, "Erasing it from versions", len(versions)):
        transaction.confirm()
        for other in planned.set_aside.get(version.number, []):
            try:
                _set_aside(transaction, version, other)
            except DamagedBankError:
                warnings.append(f"Version {version.number} was damaged, so {other} may be lost.")
        weights.remove(registry, version, "erased", transaction.folder)
        _delete_traces(registry.artifacts(version), task, version.learned)
        _delete_own_figures(transaction, version, task)
        shutil.rmtree(transaction.folder / str(version.number), ignore_errors=True)
        if version.number == planned.abandoned:
            registry.drop_alias(CHALLENGER, version)
    for run in _other_runs(registry, task, versions):
        artifacts, learned = registry.artifacts(run), json.loads(run.data.tags["learned"])
        _delete_traces(artifacts, task, learned)
        for name in (MODEL, OUTLINE, *["evaluation", results.FOLDER] * (not learned)):
            artifacts.delete(name)
    for folder in _checkpoints(registry, task):
        shutil.rmtree(folder)
    for version in versions:
        _write_card(transaction, version)
    if newest := registry.find() or next(reversed(registry.versions()), None):
        transaction.record_move(newest, Move(f"erased {task}", reason))
    return warnings


def _other_runs(registry: Registry, task: str, versions: list[Version]) -> list[Run]:
    """Return the bank's runs that hold the task, but for those of these versions."""
    runs, known = registry.all_runs() if registry.model() else [], {v.run_id for v in versions}
    holding = (run for run in runs if DIGEST + task in keys.restored(run.data.tags))
    return [run for run in holding if run.info.run_id not in known]


def _checkpoints(registry: Registry, task: str) -> Iterator[Path]:
    for is_video in (False, True):
        root = registry.home / checkpoints.FOLDER
        if (folder := checkpoints.folder(root, registry.name, task, is_video=is_video)).exists():
            yield folder


def _set_aside(transaction: Transaction, version: Version, task: str) -> None:
    """Keep another task's expert as a bank of its own, as its images may be gone."""
    registry, folder = transaction.registry, transaction.folder / str(version.number)
    bank = registry.download(version, folder)
    domain = version.domains.get(task) or domains_by_task(bank)[task]
    save_bank(load_single_expert(bank, task, domain), folder / EXPERTS / task)
    registry.artifacts(version).upload(folder / EXPERTS / task, f"{EXPERTS}/{task}")
    transaction.record_move(version, Move(f"set aside the expert of {task}", None))


def _delete_traces(artifacts: Artifacts, task: str, learned: list[str]) -> None:
    """Delete a run's model card and, if the run learned the task, what it stored of that."""
    artifacts.delete(REPORT)
    if task in learned:
        artifacts.delete(f"{EXPERTS}/{task}")
        for kind in ("data", "evaluation"):
            artifacts.delete(artifact_folder(kind, task, learned))


def _delete_own_figures(transaction: Transaction, version: Version, task: str) -> None:
    """Take the task out of the outline, and delete a smoothing or tuning that was of it alone."""
    registry, folder = transaction.registry, transaction.folder / str(version.number)
    artifacts = registry.artifacts(version)
    run = registry.runs([version]).get(version.number)
    if run and run.params.get("task") == task:
        artifacts.delete(results.FOLDER)
    if not artifacts.has(OUTLINE):
        return
    outline = reporting.outline_of(registry, version, transaction.folder).without(task)
    if not version.learned and artifacts.has(name := f"evaluation/{MEASUREMENTS}"):
        tuning = records.read(dict[str, Measurement], artifacts.fetch(name, folder))["tuning"]
        if not {each.name for each in tuning.domains} & {each.name for each in outline.domains}:
            artifacts.delete("evaluation")
    records.write(outline, folder / OUTLINE)
    artifacts.upload(folder / OUTLINE, OUTLINE)


def _write_card(transaction: Transaction, version: Version) -> None:
    registry, artifacts = transaction.registry, transaction.registry.artifacts(version)
    if artifacts.has(OUTLINE):
        folder = transaction.folder / "cards"
        outline = reporting.outline_of(registry, version, folder)
        reporting.store(registry, version, outline, folder)
