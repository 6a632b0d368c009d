"""Writes one MLflow run and the version that it made."""

import json
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param

import expertbank
from expertbank.bank import manifest
from expertbank.registry import served
from expertbank.registry.gate import Verdict
from expertbank.registry.store import CHALLENGER, CHAMPION, MODEL_FOLDER, Registry, Version
from expertbank.scratch import scratch


@dataclass(frozen=True)
class Release:
    """Everything that is logged. None of it may name a file or a patient."""

    title: str
    bank: Path
    parent: int | None
    verdict: Verdict
    parameters: Mapping[str, Any]
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    artifacts: Mapping[str, Path]
    """Name in the run -> folder."""


def publish(registry: Registry, release: Release) -> Version:
    """Call it under the registry's lock. The alias moves last, once the version is whole."""
    client = registry.client
    tasks = manifest.tasks(release.bank)
    tags = {
        "tasks": json.dumps([task.name for task in tasks], ensure_ascii=False),
        "parent": str(release.parent or "none"),
        "verdict": release.verdict.outcome,
        "reasons": json.dumps(release.verdict.reasons, ensure_ascii=False),
        "warnings": json.dumps(release.verdict.warnings, ensure_ascii=False),
        "code_version": code_version(),
        **{f"data_digest/{task.name}": task.digest for task in tasks},
        **release.tags,
    }
    with registry.explained(), scratch() as folder:
        served.save(release.bank, folder / MODEL_FOLDER)
        run = client.create_run(registry.experiment(), run_name=release.title, tags=tags).info
        now = int(time.time() * 1000)
        client.log_batch(
            run.run_id,
            metrics=[Metric(key, value, now, len(tasks)) for key, value in release.metrics.items()],
            params=[Param(key, value) for key, value in _flatten(release.parameters)],
        )
        for name, path in {**release.artifacts, MODEL_FOLDER: folder / MODEL_FOLDER}.items():
            client.log_artifacts(run.run_id, str(path), name)
        if registry.model() is None:
            client.create_registered_model(registry.name)
        source = f"{run.artifact_uri}/{MODEL_FOLDER}"
        version = Version.of(
            client.create_model_version(
                registry.name, source, run.run_id, tags, description=release.title
            )
        )
        client.set_terminated(run.run_id)
        alias = CHAMPION if release.verdict.outcome == "promoted" else CHALLENGER
        client.set_registered_model_alias(registry.name, alias, str(version.number))
    return version


def code_version() -> str:
    """The release, and the commit as well when the package runs from its own checkout."""
    package = Path(expertbank.__file__).resolve().parent
    if _git(package, "ls-files", "__init__.py"):
        commit = _git(package, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
        return f"{expertbank.__version__}+{commit}"
    return expertbank.__version__


def _git(folder: Path, *arguments: str) -> str:
    try:
        result = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        return ""
    return result.stdout.strip() if result.returncode == 0 else ""


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)
