"""The commands `learn`, `backfill`, `validate` and `suite`."""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from expertbank import records
from expertbank.api import runners
from expertbank.api.options import LearnOptions, learn_request
from expertbank.cluster import Cluster
from expertbank.data.dataset import Dataset
from expertbank.data.findings import Validation
from expertbank.data.validation.suite import DEFAULT_SUITE
from expertbank.errors import UsageError
from expertbank.evaluation.clinical.figures import ClinicalFigures
from expertbank.evaluation.clinical.measurement import MEASUREMENTS
from expertbank.registry.store import Registry
from expertbank.registry.transaction import begin
from expertbank.registry.version import Version
from expertbank.scratch import scratch
from expertbank.settings import REPORTS, Policy
from expertbank.steps.checkout import checkout
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.learn.validate import run_suite
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace


@dataclass(frozen=True)
class Outcome:
    """What `learn` or `backfill` did."""

    verdict: str
    """The gate's `passed`, `waiting` or `refused`, or `skipped` if there was nothing new."""
    version: int
    tasks: list[str]
    learned: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    run_id: str | None = None
    report: str | None = None
    """The data report, or after a backfill the folder of them."""
    figures: dict[str, dict[str, ClinicalFigures]] = field(default_factory=dict)
    """Each new task's figures in cross-validation (`val`), and on any `test` split."""
    domains: dict[str, str] = field(default_factory=dict)
    """The domain of each task of the version."""


def learn(
    source: Path | str,
    task: str,
    *,
    classes: Sequence[str | int] = (),
    domain: str | None = None,
    replace: bool = False,
    report: Path | str | None = None,
    runner: str = "local",
    cluster: Cluster | Path | str | None = None,
    **options: Unpack[LearnOptions],
) -> Outcome:
    """Ingest, validate, train, calibrate, evaluate and register one task.

    Without `domain`, the images decide it. Other data under a used task name needs `replace`.
    Refused data raises `DataError`. A version that the gate refuses is an outcome like any other.
    """
    request = learn_request(source, task, classes, report, domain, replace, **options)
    return run([request], runner, Cluster.of(cluster))


def backfill(
    sources: Mapping[str, Path | str],
    *,
    domain: str | None = None,
    replace: bool = False,
    runner: str = "local",
    cluster: Cluster | Path | str | None = None,
    **options: Unpack[LearnOptions],
) -> Outcome:
    """Learn several tasks, by name, into one version. KFP's runners train them side by side."""
    if not sources:
        raise UsageError("A backfill needs at least one task.")
    asked = [
        learn_request(source, task, (), None, domain, replace, **options)
        for task, source in sources.items()
    ]
    requests = [
        dataclasses.replace(
            request, id=asked[0].id, earlier=tuple(e.task for e in asked[:position])
        )
        for position, request in enumerate(asked)
    ]
    return run(requests, runner, Cluster.of(cluster))


def validate(
    source: Path | str,
    task: str | None = None,
    *,
    classes: Sequence[str | int] = (),
    domain: str | None = None,
    report: Path | str | None = None,
    **options: Unpack[LearnOptions],
) -> Validation:
    """Ingest and validate, as `learn` would. See the result's `refused` and `findings`."""
    task = task or re.sub(r"\W+", "-", Path(source).resolve().stem)[:64].strip("-") or "task"
    options["policy"] = Policy()  # No gate is asked, so no policy file is read.
    request = learn_request(source, task, classes, report, domain, **options)
    with scratch() as folder:
        parent, work = folder / "parent", Workspace.of(folder, task)
        checkout(request, parent)
        ingest(request, work)
        return run_suite(request, parent, Dataset.open(work.dataset))


def suite() -> str:
    """Return the default Great Expectations suite, as YAML."""
    return DEFAULT_SUITE.read_text(encoding="utf-8").rstrip()


def run(requests: Sequence[LearnRequest], runner: str, cluster: Cluster) -> Outcome:
    """Run the requests, and read the outcome back from the registry, which all runners reach."""
    runners.run(requests, runner, cluster)
    first = requests[0]
    registry = Registry(first.bank, first.home)
    report = first.report if len(requests) == 1 else str(REPORTS)
    version = registry.made_by(first.id)
    if version is None:
        champion = registry.get()
        if first.policy:
            with begin(registry, first.user) as transaction:
                transaction.set_policy(transaction.policy.changed_by(first.policy), champion)
        return Outcome(
            "skipped", champion.number, champion.tasks, report=report, domains=champion.domains
        )
    return Outcome(
        version.verdict, version.number, version.tasks, version.learned, version.reasons,
        version.warnings, registry.metrics(version), version.run_id, report,
        dict(_figures(registry, version)), version.domains,
    )  # fmt: skip


def _figures(
    registry: Registry, version: Version
) -> Iterator[tuple[str, dict[str, ClinicalFigures]]]:
    with scratch() as folder:
        for task in version.learned:
            name = f"{version.artifact_folder('evaluation', task)}/{MEASUREMENTS}"
            file = registry.artifacts(version).fetch(name, folder)
            stored = records.read(dict[str, ClinicalFigures], file)
            yield task, {split: stored[split] for split in ("val", "test") if split in stored}
