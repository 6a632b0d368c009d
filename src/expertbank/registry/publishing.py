"""Writes a run and its version, and moves aliases. Call these under the bank's lock."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param

from expertbank import progress
from expertbank.bank.storage import manifest
from expertbank.errors import OutageError
from expertbank.leases import Confirm
from expertbank.registry import lineage
from expertbank.registry.store import CHALLENGER, CHAMPION, MODEL_FOLDER, REPORT, Registry
from expertbank.registry.version import Move, Verdict, Version
from expertbank.scratch import scratch
from expertbank.settings import Policy


@dataclass(frozen=True)
class Release:
    """Everything that is logged. None of it may name a file or a patient."""

    title: str
    bank: Path
    parent: int | None
    verdict: Verdict
    learned: list[str] = field(default_factory=list)
    policy: Policy | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    artifacts: Mapping[str, Path] = field(default_factory=dict)
    """Name in the run -> folder."""


def publish(registry: Registry, release: Release, confirm: Confirm) -> Version:
    """The alias moves last, so that whatever breaks this off leaves the champion as it was."""
    version = record(registry, release)
    if release.verdict.outcome == "passed":
        crown(registry, version, release.parent, confirm)
    else:
        with registry.explained():
            registry.client.set_registered_model_alias(
                registry.name, CHALLENGER, str(version.number)
            )
    return registry.get(version.number)


def record(registry: Registry, release: Release) -> Version:
    from expertbank.registry import reporting, served

    client, tasks = registry.client, manifest.tasks(release.bank)
    tags = Version.tags(tasks, release.learned, release.parent, release.verdict)
    if release.policy:
        tags["policy"] = json.dumps(asdict(release.policy))
    tags |= lineage.tags() | dict(release.tags)
    with scratch() as folder, registry.explained():
        served.save(release.bank, folder / MODEL_FOLDER)
        experiment = registry.experiment()
        _close_broken_runs(registry, experiment)
        summary = f"The gate's verdict: **{release.verdict.outcome}**. See `{REPORT}` in Artifacts."
        own = {"bank": registry.name, "mlflow.note.content": summary}
        run = client.create_run(experiment, run_name=release.title, tags=tags | own).info
        now = int(time.time() * 1000)
        client.log_batch(
            run.run_id,
            metrics=[Metric(key, value, now, len(tasks)) for key, value in release.metrics.items()],
            params=[Param(key, value) for key, value in _flatten(release.parameters)],
        )
        for name, path in {**release.artifacts, MODEL_FOLDER: folder / MODEL_FOLDER}.items():
            client.log_artifacts(run.run_id, str(path), name)
        source = f"{run.artifact_uri}/{MODEL_FOLDER}"
        version = client.create_model_version(
            registry.name, source, run.run_id, tags, description=release.title
        )
        try:
            page = reporting.render(registry, Version.of(version), release.bank, folder)
        except Exception as error:  # It reads older runs, whose faults must not stop this one.
            progress.stage(f"The report could not be made ({type(error).__name__}).")
        else:
            (folder / REPORT).write_bytes(page)
            client.log_artifact(run.run_id, str(folder / REPORT))
        client.set_terminated(run.run_id)
    return Version.of(version)


def crown(
    registry: Registry,
    version: Version,
    over: int | None,
    confirm: Confirm,
    move: Move | None = None,
) -> None:
    """Make `version` the champion, if the lock is still held and `over` is still the champion."""
    if registry.aliases().get(CHAMPION) != over:
        raise OutageError("The champion was moved from outside just now. Run the command again.")
    if move:  # First, so that no forced promotion ever goes without its reason
        confirm()
        note(registry, version, move)
    confirm()
    with registry.explained():
        registry.client.set_registered_model_alias(registry.name, CHAMPION, str(version.number))
    registry.drop_alias(CHALLENGER, version)


def note(registry: Registry, version: Version, move: Move) -> None:
    """Record, with a version, what someone decided about it."""
    key, value = f"{Move.PREFIX}{time.time_ns()}", json.dumps(asdict(move), ensure_ascii=False)
    with registry.explained():
        registry.client.set_model_version_tag(registry.name, str(version.number), key, value)


def _close_broken_runs(registry: Registry, experiment: str) -> None:
    """Runs are open only under the lock, so any that still is was broken off."""
    unfinished = f"attributes.status = 'RUNNING' AND tags.bank = '{registry.name}'"
    for run in registry.client.search_runs([experiment], unfinished):
        registry.client.set_terminated(run.info.run_id, "KILLED")


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)
