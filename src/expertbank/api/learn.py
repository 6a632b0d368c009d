"""`learn` and `validate`."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from expertbank.api.runners import RUNNERS
from expertbank.data.findings import Validation
from expertbank.data.suite import DEFAULT_SUITE, Suite
from expertbank.errors import UsageError
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, Policy, Recipe, Settings, parse
from expertbank.steps.checkout import checkout
from expertbank.steps.ingest import ingest
from expertbank.steps.request import Request
from expertbank.steps.validate import inspect

REPORTS = Path("expertbank-reports")


@dataclass(frozen=True)
class Outcome:
    task: str
    verdict: str
    """`promoted`, `refused` by the gate, or `skipped` as the champion holds the task already."""
    version: int
    tasks: list[str]
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    run_id: str | None = None
    report: str | None = None


def learn(
    source: Path | str,
    task: str,
    *,
    classes: Sequence[str | int] = (),
    recipe: Recipe | None = None,
    runner: str = "local",
    settings: Settings | Path | str | None = None,
    seed: int | None = None,
    suite: Suite | Path | str | None = None,
    policy: Policy | Path | str | None = None,
    report: Path | str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Outcome:
    """Ingest, validate, train, calibrate, evaluate and register one task.

    Refused data raises `DataError`. A version that the gate refuses is an outcome like any other.
    """
    if runner not in RUNNERS:
        raise UsageError(f"The runner {runner!r} is none of {', '.join(RUNNERS)}.")
    chosen = _settings(settings, seed=seed, recipe=recipe)
    request = _request(source, task, classes, chosen, suite, report, bank, home)
    request = replace(request, policy=Policy.of(policy), id=uuid.uuid4().hex)
    with scratch() as folder:
        RUNNERS[runner](request, folder)
    return outcome_of(request)


def validate(
    source: Path | str,
    task: str | None = None,
    *,
    classes: Sequence[str | int] = (),
    settings: Settings | Path | str | None = None,
    seed: int | None = None,
    suite: Suite | Path | str | None = None,
    report: Path | str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Validation:
    """Ingest and validate, as `learn` would. See the result's `refused` and `findings`."""
    task = task or re.sub(r"\W+", "-", Path(source).resolve().stem)[:64].strip("-") or "task"
    request = _request(
        source, task, classes, _settings(settings, seed=seed), suite, report, bank, home
    )
    with scratch() as folder:
        checkout(request, folder / "parent")
        ingest(request, folder / "dataset")
        return inspect(request, folder / "dataset", folder / "parent")


def suite() -> str:
    """The default Great Expectations suite, as YAML."""
    return DEFAULT_SUITE.read_text(encoding="utf-8").rstrip()


def outcome_of(request: Request) -> Outcome:
    """Read back from the registry, which is the one place that every runner reaches."""
    registry = Registry(request.bank, request.home)
    if (version := registry.made_by(request.id)) is None:
        champion = registry.get()
        return Outcome(
            request.task, "skipped", champion.number, champion.tasks, report=request.report
        )
    return Outcome(
        request.task, version.verdict, version.number, version.tasks, version.reasons,
        version.warnings, registry.metrics(version), version.run_id, request.report,
    )  # fmt: skip


def _settings(settings: Settings | Path | str | None, **options: object) -> Settings:
    """Options that were given win over the file."""
    given = {name: value for name, value in options.items() if value is not None}
    return parse(Settings, asdict(Settings.of(settings)) | given, origin="Settings")


def _request(
    source: Path | str,
    task: str,
    classes: Sequence[str | int],
    settings: Settings,
    suite: Suite | Path | str | None,
    report: Path | str | None,
    bank: str,
    home: Path | str | None,
) -> Request:
    return Request(
        source=str(source),
        task=task,
        classes=tuple(map(str, classes)),
        bank=bank,
        home=str(home) if home else None,
        settings=settings,
        suite=Suite.of(suite),
        report=str(report or REPORTS / f"{task}.html"),
    )
