"""Writes a run and its version to MLflow. Call this under the bank's lock."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, Run

from expertbank import records
from expertbank.bank.storage import manifest
from expertbank.bank.storage.layout import domains_by_task
from expertbank.errors import ExpertbankError
from expertbank.leases import Confirm
from expertbank.registry import commits, keys
from expertbank.registry.artifacts import MODEL, OUTLINE, REPORT
from expertbank.registry.embedded import sharing
from expertbank.registry.store import Registry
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


def log_version(
    registry: Registry, new: NewVersion, parent: int | None, confirm: Confirm
) -> Version:
    """Write the run with its artifacts and its report, and register its model as a version."""
    discard_broken_runs(registry)
    try:
        with scratch() as folder:
            version = _write(registry, new, _tags(new, parent), confirm, folder)
    except BaseException:
        with suppress(ExpertbankError):  # If this fails too, the next run does it.
            confirm()
            discard_broken_runs(registry)
        raise
    if registry.embedded:
        sharing.share_files(registry.embedded.artifacts)
    return version


def discard_broken_runs(registry: Registry) -> None:
    """Delete the files of runs that made no version. A run is open only under the lock."""
    for run in registry.unlisted_runs(" AND attributes.status != 'FINISHED'"):
        artifacts = registry.artifacts(run)
        for name in artifacts.names():
            artifacts.delete(name)
    with registry.explain_errors():
        unfinished = f"attributes.status = 'RUNNING' AND tags.bank = '{registry.name}'"
        for run in registry.client.search_runs([registry.experiment()], unfinished):
            registry.client.set_terminated(run.info.run_id, "KILLED")


def _tags(new: NewVersion, parent: int | None) -> dict[str, str]:
    tags = Version.tags(new.title, manifest.tasks(new.bank), new.learned, parent, new.verdict)
    tags |= {DOMAIN + task: domain for task, domain in domains_by_task(new.bank).items()}
    for number, threshold in enumerate(manifest.thresholds(new.bank), start=1):
        tags[f"{THRESHOLD}{number}"] = json.dumps(asdict(threshold), ensure_ascii=False)
    if new.policy:
        tags[POLICY] = json.dumps(asdict(new.policy))
    return keys.escaped(tags | commits.tags() | dict(new.tags))


def _write(
    registry: Registry, new: NewVersion, tags: dict[str, str], confirm: Confirm, folder: Path
) -> Version:
    # These import torch, unlike the rest.
    from expertbank.bank.storage.serialization import load_bank
    from expertbank.registry import served
    from expertbank.registry.cards import reporting
    from expertbank.registry.cards.outline import Outline

    served.save(new.bank, folder / MODEL)
    records.write(outline := Outline.of(load_bank(new.bank)), folder / OUTLINE)
    with registry.explain_errors():
        run = _start_run(registry, new, tags)
        client, artifacts = registry.client, registry.artifacts(run)
        for name, path in {**new.artifacts, **{n: folder / n for n in (OUTLINE, MODEL)}}.items():
            artifacts.upload(path, name)
        confirm()  # Stop if the lock was lost, as its new holder deletes this run's files.
        source, run_id = f"{artifacts.uri}/{MODEL}", run.info.run_id
        version = Version.of(
            client.create_model_version(registry.name, source, run_id, tags, description=new.title)
        )
        client.log_text(run_id, str(version.number), f"{MODEL}/{manifest.VERSION_FILE}")
        reporting.store(registry, version, outline, folder)
        client.set_terminated(run_id)
    return version


def _start_run(registry: Registry, new: NewVersion, tags: dict[str, str]) -> Run:
    summary = f"The gate's verdict: **{new.verdict.outcome}**. See `{REPORT}` in Artifacts."
    own = {"bank": registry.name, "mlflow.note.content": summary}
    run = registry.client.create_run(registry.experiment(), run_name=new.title, tags=tags | own)
    now, step = int(time.time() * 1000), len(manifest.tasks(new.bank))
    metrics, parameters = keys.escaped(new.metrics), keys.escaped(dict(_flatten(new.parameters)))
    registry.client.log_batch(
        run.info.run_id,
        metrics=[Metric(key, value, now, step) for key, value in metrics.items()],
        params=[Param(key, value) for key, value in parameters.items()],
    )
    return run


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)
