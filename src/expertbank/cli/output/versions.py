"""Prints versions, and what became of them."""

from typing import TYPE_CHECKING

from expertbank.cli.output.terminal import say, table
from expertbank.percentages import percent

if TYPE_CHECKING:
    from expertbank.api.learn import Outcome
    from expertbank.api.versions import Status
    from expertbank.registry.promotion import Change
    from expertbank.registry.version import Version

LOSSES = {"estimated": "estimated from the new images", "regression": "regression set"}
VERDICTS = {
    "passed": "is the champion.",
    "skipped": "is the champion, and has learned this already, with the same settings.",
    "waiting": "is the challenger, until 'expertbank promote {version}'.",
    "refused": "was refused by the gate. It is the challenger, and the champion stays.",
}


def learned(outcome: Outcome) -> None:
    if outcome.figures:
        _new_tasks(outcome)
    _old_tasks(outcome)
    for task in outcome.learned:
        others = [t for t, domain in outcome.domains.items() if domain == outcome.domains[task]]
        others.remove(task)
        beside = f"with {', '.join(others)}" if others else "which has no other task"
        say(f"{task} is in the domain {outcome.domains[task]}, {beside}.")
    verdict = VERDICTS[outcome.verdict].format(version=outcome.version)
    say(f"Version {outcome.version} ({', '.join(outcome.tasks)}) {verdict}")
    for line in (*outcome.reasons, *outcome.warnings):
        say(f"  {line}")
    say(f"Data report: {outcome.report}")
    say(f"The version's report: expertbank report {outcome.version}")


def _new_tasks(outcome: Outcome) -> None:
    from expertbank.evaluation.clinical.measurement import BASES
    from expertbank.reports.clinical import patient_cell, shown

    say("In per cent, with 95% intervals:\n")
    rows = [
        [
            *(task, BASES[split], f"{each.images:,}", patient_cell(each.patients)),
            *(shown(each.balanced_accuracy), shown(each.unknown.share)),
        ]
        for task, splits in outcome.figures.items()
        for split, each in splits.items()
    ]
    table(["Task", "Measured on", "Images", "Patients", "Balanced accuracy", "Unknown"], rows, 2)
    say()
    rows = [
        [task, each.name, f"{each.images:,}", shown(each.sensitivity), shown(each.specificity)]
        for task, splits in outcome.figures.items()
        for each in splits["val"].classes
    ]
    table(["Task", "Class, in cross-validation", "Images", "Sensitivity", "Specificity"], rows, 2)
    say()
    for task, splits in outcome.figures.items():
        count = int(outcome.metrics[f"val_suspect_labels/{task}"])
        advice = " All were learned as given. 'expertbank audit' ranks them." * bool(count)
        say(f"Suspect labels in {task}: {count:,} of {splits['val'].images:,}.{advice}")


def _old_tasks(outcome: Outcome) -> None:
    """Print what the domain's other tasks gain or lose."""
    metrics, rows = outcome.metrics, []
    for task in outcome.tasks:
        for kind, basis in LOSSES.items():
            if (loss := metrics.get(f"{kind}_loss/{task}")) is not None:
                now = metrics.get(f"{kind}_accuracy/{task}")
                rows.append(
                    [task, basis, f"{100 * loss:z.1f}", "" if now is None else percent(now)]
                )
    if rows:
        table(["Older task", "Basis", "Points lost", "Accuracy now"], rows, text_columns=2)
        say()


def status(of: Status) -> None:
    say(f"{of.bank}, version {of.version}, is the champion in {of.registry}\n")
    rows = ([t, of.domains[t], ", ".join(of.classes[t]), of.digests[t][:12]] for t in of.tasks)
    table(["Task", "Domain", "Classes", "Data digest"], rows, text_columns=4)
    for threshold in of.thresholds:
        say(f"It has {threshold}.")
    if of.policy.manual_approval:
        say("\nThe bank's policy makes each new version wait for approval.")
    if of.challenger:
        say(f"\nVersion {of.challenger} is the challenger.")


def history(versions: list[Version]) -> None:
    header = ["Version", "Alias", "Made (UTC)", "User", "Command", "Parent", "Gate"]
    header += ["Weights", "Tasks"]
    rows = (
        [
            v.number,
            " ".join(v.aliases),
            _minute(v.created),
            v.user or "",
            v.title,
            v.parent or "",
            v.verdict,
            v.weights,
            ", ".join(v.tasks),
        ]
        for v in versions
    )
    table(header, rows, text_columns=len(header))
    for version in versions:
        moves = [
            f"{_minute(m.time)} {m.action}"
            + f", by {m.user}" * bool(m.user)
            + (f": {m.reason}" if m.reason else "")
            for m in version.moves
        ]
        if notes := [*version.reasons, *version.warnings, *moves]:
            say("\n  ".join([f"\nVersion {version.number}", *notes]))


def changed(change: Change) -> None:
    already = " already" if change.previous == change.version else ""
    say(f"Version {change.version} ({', '.join(change.tasks)}) is the champion{already}.")
    if change.added and change.previous:
        say(f"It holds {', '.join(change.added)}, which version {change.previous} did not.")
    if change.removed:
        say(f"It lacks {', '.join(change.removed)}, which version {change.previous} held.")
    for warning in change.warnings:
        say(f"  {warning}")
    if change.still_held_by:
        numbers = ", ".join(map(str, change.still_held_by))
        say(f"Until you erase the task, these older versions still hold that expert: {numbers}")


def _minute(time: str) -> str:
    return time[:16].replace("T", " ")
