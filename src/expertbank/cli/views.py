"""Prints each verb's result, for people or as JSON, and gives its exit code."""

from __future__ import annotations

import json
import shlex
from typing import TYPE_CHECKING, Any

from expertbank.cli.terminal import say, table, tell
from expertbank.errors import DataError
from expertbank.settings import CONTINUUM_SIZES, ROUTERS

if TYPE_CHECKING:
    from expertbank.api.demo import Demo
    from expertbank.api.evaluate import Result
    from expertbank.api.learn import Outcome
    from expertbank.api.predict import Predictions
    from expertbank.api.versions import Status
    from expertbank.data.findings import Validation

REFUSED_BY_GATE = 3
SIZES = [f"{size} image{'s' * (size > 1)}" for size in CONTINUUM_SIZES]


def show(command: str, result: Any, as_json: bool) -> int:
    if not as_json:
        VIEWS[command](result)
    elif isinstance(result, list):
        for row in result:
            print(json.dumps(_fields(row)))
    else:
        print(json.dumps(result, default=_fields))
    return ENDINGS[command](result) if command in ENDINGS else 0


def _fields(record: Any) -> dict[str, Any]:
    """Only a video's predictions have a frame and a time."""
    fields = {name: getattr(record, name) for name in record.__dataclass_fields__}
    if fields.get("frame", 0) is None:
        del fields["frame"], fields["time"]
    return fields


def _learned(outcome: Outcome) -> None:
    version = f"Version {outcome.version} ({', '.join(outcome.tasks)})"
    if outcome.verdict == "skipped":
        say(f"{version} holds {outcome.task} already, from the same data and settings.")
        return
    rows = [
        [name, *(f"{outcome.metrics[f'{split}_{key}/{outcome.task}']:.1%}" for key in keys)]
        for split, name in (("val", "validation"), ("test", "test"))
        for keys in [("accuracy", "accuracy_blend_5", "unknown_rate", "calibration_error")]
        if f"{split}_accuracy/{outcome.task}" in outcome.metrics
    ]
    table([outcome.task, "Accuracy", "With 5 images", "Unknown", "Calibration error"], rows)
    say()
    if outcome.verdict == "promoted":
        say(f"{version} is the champion.")
    else:
        say(f"{version} was refused by the gate. It is the challenger, and the champion stays.")
    for line in (*outcome.reasons, *outcome.warnings):
        say(f"  {line}")
    if outcome.report:
        say(f"Data report: {outcome.report}")


def _validated(validation: Validation) -> None:
    rows = ([label, *(f"{n:,}" for n in c.values())] for label, c in validation.counts.items())
    table(["Class", "Training", "Validation", "Test"], rows)
    say()
    if validation.made_splits:
        say(f"Splits that were made: {', '.join(validation.made_splits)}")
    if validation.passed_over:
        say(f"Files passed over, as they are not images: {validation.passed_over:,}")
    for finding in validation.findings:
        if not finding.refuses:
            say("\n".join(finding.lines()))
    if not validation.refused:
        say(f"Digest: {validation.digest}\nThe data is accepted. Report: {validation.report}")


def _predicted(predictions: Predictions) -> None:
    rows = (
        [
            each.path if each.frame is None else f"{each.path} #{each.frame}",
            each.label or f"unknown (nearest: {each.nearest})",
            "" if each.unknown else each.task,
            "" if each.unknown else f"{each.confidence:.1%}",
        ]
        for each in predictions
    )
    table(["Path", "Label", "Task", "Confidence"], rows, text_columns=3)


def _evaluated(result: Result) -> None:
    say(f"{result.images:,} images: {result.basis}.")
    if result.left_out:
        say(f"Left out as blank frames or conflicting copies: {result.left_out:,}")
    if result.accuracies:
        _accuracies(result)
    labels = list(next(iter(result.confusion.values())))
    names = [f"{number} {label}" for number, label in enumerate(labels, start=1)]
    say("\nConfusion on single images. Columns: " + ", ".join(names))
    rows = (
        [label, *row.values(), f"{result.unknown_rate_by_class[label]:.1%}"]
        for label, row in result.confusion.items()
    )
    table(["True class", *(str(n + 1) for n in range(len(labels))), "Unknown"], rows)
    say(f"\nCalled unknown: {result.unknown_rate:.1%}")
    if result.calibration_error is not None:
        say(f"Expected calibration error: {result.calibration_error:.1%}")
    if result.unlearned_classes:
        say(f"Not in the bank, and not in any accuracy: {', '.join(result.unlearned_classes)}")


def _accuracies(result: Result) -> None:
    by_router = {router: [result.of(router, n) for n in CONTINUUM_SIZES] for router in ROUTERS}
    say("\nAccuracy, averaged over tasks (in brackets: how often the task was right)")
    table(
        ["Router", *SIZES],
        (
            [r, *(f"{a.accuracy:.1%} ({a.task_accuracy:.1%})" for a in row)]
            for r, row in by_router.items()
        ),
    )
    blend = by_router["blend"]
    for heading, columns in (
        ("Task", [a.by_task for a in blend]),
        ("Class", [a.by_class for a in blend]),
    ):
        say()
        table(
            [heading, *SIZES], ([name, *(f"{c[name]:.1%}" for c in columns)] for name in columns[0])
        )


def _status(status: Status) -> None:
    say(f"{status.bank}, version {status.version}, is the champion in {status.registry}\n")
    rows = ([t, ", ".join(status.classes[t]), status.digests[t][:12]] for t in status.tasks)
    table(["Task", "Classes", "Data digest"], rows, text_columns=3)
    if status.challenger:
        say(f"\nVersion {status.challenger} is the challenger.")


def _demo(demo: Demo) -> None:
    say(f"\nA bank of {len(demo.learned)} synthetic tasks, on {demo.evaluation.images} new images")
    _accuracies(demo.evaluation)
    say()
    _predicted(demo.predictions)
    home, samples = shlex.quote(demo.home), shlex.quote(demo.samples)
    store = f"--backend-store-uri sqlite:///{home}/mlflow.db"
    say(f"\nThe last task's data report is {demo.learned[-1].report}")
    say(f"To predict with this bank:\n  EXPERTBANK_HOME={home} expertbank predict {samples}")
    say(f"To see the runs and their plots:\n  MLFLOW_DISABLE_TELEMETRY=true mlflow ui {store}")


def _after_validate(validation: Validation) -> int:
    if validation.refused:
        raise DataError(validation.refusal())
    return 0


def _after_predict(predictions: Predictions) -> int:
    if predictions.passed_over:
        tell(f"Files passed over, as they are not images: {len(predictions.passed_over):,}")
    for folder in predictions.mixed:
        tell(f"warning: {folder} seems to mix tasks. Sort its images, or leave out --continuum.")
    for path, reason in predictions.unreadable.items():
        tell(f"error: {path} {reason}.")
    return DataError.exit_code if predictions.unreadable else 0


VIEWS: dict[str, Any] = {
    "demo": _demo,
    "learn": _learned,
    "validate": _validated,
    "predict": _predicted,
    "evaluate": _evaluated,
    "status": _status,
    "suite": say,
}
ENDINGS: dict[str, Any] = {
    "learn": lambda outcome: REFUSED_BY_GATE if outcome.verdict == "refused" else 0,
    "validate": _after_validate,
    "predict": _after_predict,
}
