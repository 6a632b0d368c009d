"""Prints each command's result, for people or as JSON, and gives its exit code."""

import dataclasses
import json
import shlex
import sys
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

from expertbank import percentages, progress
from expertbank.cli import clinical_views, registry_views, video_views
from expertbank.cli.terminal import say, table, tell
from expertbank.errors import DataError, GateError

if TYPE_CHECKING:
    from expertbank.api.demo import Demo
    from expertbank.api.learn import Outcome
    from expertbank.api.predict import FilePrediction, Predictions
    from expertbank.api.reproduce import Reproduction
    from expertbank.api.tune import Tuned
    from expertbank.data.findings import Validation
    from expertbank.trigger.landing import Record
    from expertbank.trigger.watch import Records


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
    stills = [each for each in predictions if each.frame is None]
    columns = {
        "Path": [each.path for each in stills],
        "Label": [each.label or f"unknown (nearest: {each.nearest})" for each in stills],
        "Flagged": [", ".join(each.flagged) for each in stills],
        "Refer": ["yes" * each.refer for each in stills],
        "Domain": ["" if each.unknown else each.domain for each in stills],
        "Task": ["" if each.unknown else each.task for each in stills],
        "Confidence": ["" if e.unknown else percentages.confidence(e.confidence) for e in stills],
        "Next likeliest": ["" if each.unknown else _runner_up(each) for each in stills],
    }
    for name in ("Flagged", "Refer"):
        if not any(columns[name]):
            del columns[name]
    if stills:
        table(list(columns), zip(*columns.values(), strict=True), len(columns) - 2)
    if segments := predictions.segments:
        if stills:
            say()
        video_views.segments(segments)
        video_views.flags(predictions)


def _runner_up(prediction: FilePrediction) -> str:
    others = [
        (p, name) for name, p in prediction.probabilities.items() if name != prediction.nearest
    ]
    probability, name = max(others, default=(0, ""))
    return f"{name} {percentages.confidence(probability)}" if probability >= 0.001 else ""


def _reproduced(result: Reproduction) -> None:
    say(
        f"{result.backbone} at {result.size} px, {result.schedule.epochs} epochs, "
        f"{result.training_images:,} training images. Test accuracy after the last task:\n"
    )
    tasks = [f"Task {number}" for number in range(1, len(result.tasks) + 1)]
    rows = (
        [
            row.method,
            *(percentages.percent(value) for value in (*row.tasks, row.average)),
            "" if row.deviation is None else f"± {100 * row.deviation:.1f}",
        ]
        for row in result.table
    )
    table(["Method", *tasks, "Average", f"Seeds: {len(result.trials)}"], rows)
    say(f"\nThe table and figures 2 to 4 are in {result.folder}")


def _demo(demo: Demo) -> None:
    say(f"\nA bank of {len(demo.learned)} synthetic tasks, on new images")
    clinical_views.evaluated(demo.evaluation)
    say()
    _predicted(demo.predictions)
    say()
    video_views.figures(demo.adapted)
    home, samples = shlex.quote(demo.home), shlex.quote(demo.samples)
    store = f"--backend-store-uri sqlite:///{home}/mlflow.db"
    say(f"\nThe bank's report is {demo.report}")
    say(f"To predict with this bank:\n  EXPERTBANK_HOME={home} expertbank predict {samples}")
    say(f"To see the runs and their plots:\n  MLFLOW_DISABLE_TELEMETRY=true mlflow ui {store}")


def _after_learn(outcome: Outcome | Tuned) -> int:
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
    "evaluate": clinical_views.evaluated,
    "evaluate --routers": partial(clinical_views.evaluated, with_routers=True),
    "tune": clinical_views.tuned,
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
    "tune": _after_learn,
    "validate": _after_validate,
    "predict": _after_predict,
}
