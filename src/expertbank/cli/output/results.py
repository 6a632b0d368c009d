"""Prints each command's result, for people or as JSON, and gives its exit code."""

import shlex
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from expertbank import percentages, progress
from expertbank.cli.output import (
    clinical,
    curation,
    labelling,
    removals,
    versions,
    video,
)
from expertbank.cli.output.terminal import json_lines, say, table, to_json
from expertbank.errors import DataError, GateError

if TYPE_CHECKING:
    from expertbank.api.demo import Demo
    from expertbank.api.doctor import Check
    from expertbank.api.drift import DriftReport
    from expertbank.api.init import Project
    from expertbank.api.learn import Outcome
    from expertbank.api.reproduce import Reproduction
    from expertbank.api.tune import Tuned
    from expertbank.data.findings import Validation
    from expertbank.trigger.landing import Record
    from expertbank.trigger.watch import Records

DRIFTED = 4


def show(command: str, result: Any, as_json: bool) -> int:
    if command == "watch":
        return _after_watch(result)
    if command == "serve":
        return 0
    if as_json:
        json_lines(result if isinstance(result, list) else [result])
    else:
        PRINTERS[command](result)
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
        say(to_json(record) if as_json else "\n  ".join(lines))
        sys.stdout.flush()


def _checked(checks: list[Check]) -> None:
    for check in checks:
        say(f"{'ok' if check.passed else 'FAILED':<8}{check.name:<15}{check.finding}")


def _initialised(project: Project) -> None:
    for verb, names in (("Wrote", project.written), ("Kept", project.kept)):
        if names:
            say(f"{verb} {', '.join(names)}.")
    say("Name your tasks in params.yaml, or leave its examples. 'dvc repro' then builds the bank.")


def _validated(validation: Validation) -> None:
    if validation.refused:  # Its error says why, and what follows from that would only hide it.
        return
    rows = ([label, *(f"{n:,}" for n in c.values())] for label, c in validation.counts.items())
    table(["Class", "Training", "Validation", "Test"], rows)
    say("\n".join(["", *validation.reading]))
    for finding in validation.findings:
        say("\n".join(finding.lines()))
    say(f"Digest: {validation.digest}\nThe data is accepted. Report: {validation.report}")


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
    clinical.evaluated(demo.evaluation)
    say()
    labelling.rows(demo.predictions)
    say(f"\nThe heat maps of these images: {demo.explanations.report}")
    say("\nThe same kind of images, as a darker scanner gives them:")
    curation.drifted(demo.drift)
    say()
    video.figures(demo.adapted)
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


def _after_reading(result: Any) -> int:
    return labelling.skipped(result.skipped.unreadable, result.skipped.passed_over)


def _after_check(result: DriftReport) -> int:
    code = _after_reading(result)
    return DRIFTED if result.drifted else code


PRINTERS: dict[str, Any] = {
    "demo": _demo,
    "learn": versions.learned,
    "backfill": versions.learned,
    "validate": _validated,
    "audit": curation.audited,
    "explain": curation.explained,
    "drift": curation.drifted,
    "drift --check": curation.drifted,
    "suggest": curation.suggested,
    "adaptify": video.adapted,
    "evaluate": clinical.evaluated,
    "evaluate --routers": partial(clinical.evaluated, with_routers=True),
    "tune": clinical.tuned,
    "status": versions.status,
    "history": versions.history,
    "promote": versions.changed,
    "rollback": versions.changed,
    "retire": versions.changed,
    "erase": removals.erased,
    "prune": removals.pruned,
    "reproduce": _reproduced,
    "doctor": _checked,
    "init": _initialised,
    "report": say,
    "stage": lambda path: say(f"Wrote {path}"),
    "suite": say,
}
ENDINGS: dict[str, Any] = {
    "learn": _after_learn,
    "backfill": _after_learn,
    "tune": _after_learn,
    "erase": removals.after_asking,
    "prune": removals.after_asking,
    "doctor": lambda checks: int(not all(each.passed for each in checks)),
    "validate": _after_validate,
    "audit": _after_reading,
    "explain": _after_reading,
    "drift": _after_reading,
    "drift --check": _after_check,
    "suggest": _after_reading,
}
