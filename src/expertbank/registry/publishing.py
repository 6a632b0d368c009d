"""Writes a run and its version to MLflow. Call this under the bank's lock."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param

from expertbank import progress
from expertbank.bank.storage import manifest
from expertbank.bank.storage.layout import domains_by_task
from expertbank.registry import commits, keys
from expertbank.registry.store import MODEL_FOLDER, REPORT, Registry
from expertbank.registry.version import DOMAIN, POLICY, THRESHOLD, Verdict, Version
from expertbank.scratch import scratch
from expertbank.settings import Policy


@dataclass(frozen=True)
class NewVersion:
    """Everything that is logged with a version. None of it may name a file or a patient."""

    title: str
    bank: Path
    verdict: Verdict
    learned: list[str] = field(default_factory=list)
    policy: Policy | None = None
    """The policy under which the gate judged it."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    artifacts: Mapping[str, Path] = field(default_factory=dict)
    """The folders to log, by their names in the run."""


def log_version(registry: Registry, new: NewVersion, parent: int | None) -> Version:
    """Write the run with its artifacts and its report, and register its model as a version."""
    from expertbank.registry import reporting, served  # They import torch, unlike the rest.

    client, tasks = registry.client, manifest.tasks(new.bank)
    tags = Version.tags(new.title, tasks, new.learned, parent, new.verdict)
    tags |= {DOMAIN + task: domain for task, domain in domains_by_task(new.bank).items()}
    for number, threshold in enumerate(manifest.thresholds(new.bank), start=1):
        tags[f"{THRESHOLD}{number}"] = json.dumps(asdict(threshold), ensure_ascii=False)
    if new.policy:
        tags[POLICY] = json.dumps(asdict(new.policy))
    tags = keys.escaped(tags | commits.tags() | dict(new.tags))
    with scratch() as folder, registry.explain_errors():
        served.save(new.bank, folder / MODEL_FOLDER)
        experiment = registry.experiment()
        _close_broken_runs(registry, experiment)
        summary = f"The gate's verdict: **{new.verdict.outcome}**. See `{REPORT}` in Artifacts."
        own = {"bank": registry.name, "mlflow.note.content": summary}
        run = client.create_run(experiment, run_name=new.title, tags=tags | own).info
        now = int(time.time() * 1000)
        client.log_batch(
            run.run_id,
            metrics=[
                Metric(key, value, now, len(tasks))
                for key, value in keys.escaped(new.metrics).items()
            ],
            params=[
                Param(key, value)
                for key, value in keys.escaped(dict(_flatten(new.parameters))).items()
            ],
        )
        for name, path in {**new.artifacts, MODEL_FOLDER: folder / MODEL_FOLDER}.items():
            client.log_artifacts(run.run_id, str(path), name)
        source = f"{run.artifact_uri}/{MODEL_FOLDER}"
        version = client.create_model_version(
            registry.name, source, run.run_id, tags, description=new.title
        )
        number_file = f"{MODEL_FOLDER}/{manifest.VERSION_FILE}"
        client.log_text(run.run_id, str(version.version), number_file)
        try:
            page = reporting.render(registry, Version.of(version), new.bank, folder)
        except Exception as error:  # It reads older runs, whose faults must not stop this one.
            progress.announce(f"The report could not be made ({type(error).__name__}).")
        else:
            (folder / REPORT).write_bytes(page)
            client.log_artifact(run.run_id, str(folder / REPORT))
        client.set_terminated(run.run_id)
    return Version.of(version)


def _close_broken_runs(registry: Registry, experiment: str) -> None:
    """Mark open runs as killed. A run is open only under the lock, so these were broken off."""
    unfinished = f"attributes.status = 'RUNNING' AND tags.bank = '{registry.name}'"
    for run in registry.client.search_runs([experiment], unfinished):
        registry.client.set_terminated(run.info.run_id, "KILLED")


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)
