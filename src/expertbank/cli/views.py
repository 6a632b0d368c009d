"""Prints each command's result, for people or as JSON, and gives its exit code."""

from __future__ import annotations

import dataclasses
import json
import shlex
import sys
from collections import Counter
from typing import TYPE_CHECKING, Any

from expertbank import progress
from expertbank.cli import registry_views, video_views
from expertbank.cli.terminal import say, table, tell
from expertbank.errors import DataError, GateError
from expertbank.settings import CONTINUUM_SIZES, ROUTERS

if TYPE_CHECKING:
    from expertbank.api.demo import Demo
    from expertbank.api.evaluate import SourceEvaluation
    from expertbank.api.learn import Outcome
    from expertbank.api.predict import Predictions
    from expertbank.api.reproduce import Reproduction
    from expertbank.data.findings import Validation
    from expertbank.trigger.landing import Record
    from expertbank.trigger.watch import Records

SIZES = [f"{size} image{'s' * (size > 1)}" for size in CONTINUUM_SIZES]


def show(command: str, result: Any, as_json: bool) -> int:
    if command == "watch":
        return _after_watch(result)
    if not as_json:
        VIEWS[command](result)
    elif isinstance(result, list):
        for row in result:
            print(json.dumps(row, default=_fields))
    else:
        print(json.dumps(result, default=_fields))
    return ENDINGS[command](result) if command in ENDINGS else 0


def show_record(record: Record, as_json: bool) -> None:
    """Print what became of a landed task.

    A watcher's output is usually a log. Only the gate's reasons are sure to name no file or
    patient, so a log is pointed to the task's record for any others.
    """
    version, reasons = f" (version {record.version})" if record.version else "", record.reasons
    if reasons and not record.version and not sys.stdout.isatty():
        reasons = ["The reasons are in its record, in the landing zone's _results folder."]
    lines = [f"{record.task}: {record.state}{version}", *reasons]
    with progress.OUTPUT:
        say(json.dumps(record, default=_fields) if as_json else "\n  ".join(lines))
        sys.stdout.flush()


def _fields(record: Any) -> dict[str, Any]:
    """Return a dataclass's fields for JSON. Only a video's predictions have a frame and a time."""
    fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    if fields.get("frame", 0) is None:
        del fields["frame"], fields["time"]
    return fields


def _validated(validation: Validation) -> None:
    if validation.refused:  # Its error says why, and what follows from that would only hide it.
        return
    rows = ([label, *(f"{n:,}" for n in c.values())] for label, c in validation.counts.items())
    table(["Class", "Training", "Validation", "Test"], rows)
    say("\n".join(["", *validation.reading]))
    for finding in validation.findings:
        say("\n".join(finding.lines()))
    say(f"Digest: {validation.digest}\nThe data is accepted. Report: {validation.report}")


def _predicted(predictions: Predictions) -> None:
    rows = [
        [
            each.path,
            each.label or f"unknown (nearest: {each.nearest})",
            "" if each.unknown else each.domain,
            "" if each.unknown else each.task,
            "" if each.unknown else f"{each.confidence:.1%}",
        ]
        for each in predictions
        if each.frame is None
    ]
    if rows:
        table(["Path", "Label", "Domain", "Task", "Confidence"], rows, text_columns=4)
    if segments := predictions.segments:
        if rows:
            say()
        video_views.segments(segments)


def _evaluated(result: SourceEvaluation) -> None:
    say(f"{result.images:,} images: {result.basis}.")
    for warning in result.warnings:
        say(f"Warning: {warning}")
    if result.left_out:
        say(f"Left out as blank frames or conflicting copies: {result.left_out:,}")
    if result.unlearned_classes:
        say(f"Not in the bank, and not in any accuracy: {', '.join(result.unlearned_classes)}")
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


def _accuracies(result: SourceEvaluation) -> None:
    by_router = {router: [result.of(router, n) for n in CONTINUUM_SIZES] for router in ROUTERS}
    say("\nAccuracy over all images (in brackets: how often the task was right)")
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


def _reproduced(result: Reproduction) -> None:
    say(
        f"{result.backbone} at {result.size} px, {result.schedule.epochs} epochs, "
        f"{result.training_images:,} training images. Test accuracy after the last task:\n"
    )
    tasks = [f"Task {number}" for number in range(1, len(result.tasks) + 1)]
    rows = (
        [
            row.method,
            *(f"{value:.1%}" for value in (*row.tasks, row.average)),
            "" if row.deviation is None else f"± {100 * row.deviation:.1f}",
        ]
        for row in result.table
    )
    table(["Method", *tasks, "Average", f"Seeds: {len(result.trials)}"], rows)
    say(f"\nThe table and figures 2 to 4 are in {result.folder}")


def _demo(demo: Demo) -> None:
    say(f"\nA bank of {len(demo.learned)} synthetic tasks, on {demo.evaluation.images} new images")
    _accuracies(demo.evaluation)
    say()
    _predicted(demo.predictions)
    say()
    video_views.figures(demo.adapted)
    home, samples = shlex.quote(demo.home), shlex.quote(demo.samples)
    store = f"--backend-store-uri sqlite:///{home}/mlflow.db"
    say(f"\nThe bank's report is {demo.report}")
    say(f"To predict with this bank:\n  EXPERTBANK_HOME={home} expertbank predict {samples}")
    say(f"To see the runs and their plots:\n  MLFLOW_DISABLE_TELEMETRY=true mlflow ui {store}")


def _after_learn(outcome: Outcome) -> int:
    return GateError.exit_code if outcome.verdict == "refused" else 0


def _after_watch(records: Records) -> int:
    """Return the most serious exit code that any task's own run would have given."""
    if records.errors or any(each.state in ("retrying", "failed") for each in records):
        return 1
    refused = [each for each in records if each.state == "refused"]
    return min(
        (GateError.exit_code if each.version else DataError.exit_code for each in refused),
        default=0,
    )


def _after_validate(validation: Validation) -> int:
    if validation.refused:
        raise DataError(validation.refusal())
    return 0


def _after_predict(predictions: Predictions) -> int:
    for kind, count in Counter(predictions.passed_over_kinds.values()).items():
        tell(f"Files passed over, as they are {kind}: {count:,}")
    for folder in predictions.mixed:
        tell(f"warning: {folder} seems to mix tasks. Sort its images, or leave out --continuum.")
    for path, reason in predictions.unreadable.items():
        tell(f"error: {path} {reason}.")
    return DataError.exit_code if predictions.unreadable else 0


VIEWS: dict[str, Any] = {
    "demo": _demo,
    "learn": registry_views.learned,
    "backfill": registry_views.learned,
    "validate": _validated,
    "predict": _predicted,
    "adaptify": video_views.adapted,
    "evaluate": _evaluated,
    "status": registry_views.status,
    "history": registry_views.history,
    "promote": registry_views.changed,
    "rollback": registry_views.changed,
    "retire": registry_views.changed,
    "reproduce": _reproduced,
    "report": say,
    "stage": lambda path: say(f"Wrote {path}"),
    "suite": say,
}
ENDINGS: dict[str, Any] = {
    "learn": _after_learn,
    "backfill": _after_learn,
    "validate": _after_validate,
    "predict": _after_predict,
}
