"""`learn`, `backfill` and `validate`."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypedDict, Unpack

from expertbank.api.runners import local
from expertbank.cluster import Cluster
from expertbank.data.validation.findings import Validation
from expertbank.data.validation.suite import DEFAULT_SUITE, Suite
from expertbank.errors import UsageError
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.sections import parse
from expertbank.settings import DEFAULT_BANK, REPORTS, Policy, Recipe, Settings
from expertbank.steps.checkout import checkout
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.learn.validate import inspect
from expertbank.steps.request import Request


@dataclass(frozen=True)
class Outcome:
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


class Options(TypedDict, total=False):
    """What `learn`, `backfill`, `validate` and `watch` share. Each section may be its file."""

    settings: Settings | Path | str | None
    seed: int | None
    recipe: Recipe | None
    suite: Suite | Path | str | None
    policy: Policy | Path | str | None
    bank: str
    home: Path | str | None


def learn(
    source: Path | str,
    task: str,
    *,
    classes: Sequence[str | int] = (),
    report: Path | str | None = None,
    runner: str = "local",
    cluster: Cluster | Path | str | None = None,
    **options: Unpack[Options],
) -> Outcome:
    """Ingest, validate, train, calibrate, evaluate and register one task.

    Refused data raises `DataError`. A version that the gate refuses is an outcome like any other.
    """
    return run(
        [make_request(source, task, classes, report, **options)], runner, Cluster.of(cluster)
    )


def backfill(
    sources: Mapping[str, Path | str],
    *,
    runner: str = "local",
    cluster: Cluster | Path | str | None = None,
    **options: Unpack[Options],
) -> Outcome:
    """Learn several tasks, by name, into one version. KFP's runners train them side by side."""
    if not sources:
        raise UsageError("A backfill needs at least one task.")
    requests = [make_request(source, task, **options) for task, source in sources.items()]
    return run([replace(each, id=requests[0].id) for each in requests], runner, Cluster.of(cluster))


def validate(
    source: Path | str,
    task: str | None = None,
    *,
    classes: Sequence[str | int] = (),
    report: Path | str | None = None,
    **options: Unpack[Options],
) -> Validation:
    """Ingest and validate, as `learn` would. See the result's `refused` and `findings`."""
    task = task or re.sub(r"\W+", "-", Path(source).resolve().stem)[:64].strip("-") or "task"
    request = make_request(source, task, classes, report, **options)
    with scratch() as folder:
        checkout(request, folder / "parent")
        ingest(request, folder / "dataset")
        return inspect(request, folder / "dataset", folder / "parent")


def suite() -> str:
    """The default Great Expectations suite, as YAML."""
    return DEFAULT_SUITE.read_text(encoding="utf-8").rstrip()


def run(requests: Sequence[Request], runner: str, cluster: Cluster) -> Outcome:
    """The outcome is read back from the registry, which is the one place that all runners reach."""
    local.run(requests, runner, cluster)
    first = requests[0]
    registry = Registry(first.bank, first.home)
    report = first.report if len(requests) == 1 else str(REPORTS)
    version = registry.made_by(first.id)
    if version is None:
        champion = registry.get()
        return Outcome("skipped", champion.number, champion.tasks, report=report)
    return Outcome(
        version.verdict, version.number, version.tasks, version.learned, version.reasons,
        version.warnings, registry.metrics(version), version.run_id, report,
    )  # fmt: skip


def make_request(
    source: Path | str,
    task: str,
    classes: Sequence[str | int] = (),
    report: Path | str | None = None,
    **options: Unpack[Options],
) -> Request:
    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {
        name: options.get(name) for name in ("seed", "recipe") if options.get(name) is not None
    }
    home = options.get("home")
    return Request(
        source=str(source),
        task=task,
        classes=tuple(map(str, classes)),
        bank=options.get("bank", DEFAULT_BANK),
        home=str(home) if home else None,
        settings=parse(Settings, asdict(Settings.of(options.get("settings"))) | given, "Settings"),
        suite=Suite.of(options.get("suite")),
        policy=Policy.of(options.get("policy")),
        report=str(report or REPORTS / f"{task}.html"),
        id=uuid.uuid4().hex,
    )
