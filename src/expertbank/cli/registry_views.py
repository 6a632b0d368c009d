"""Prints versions, and what became of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from expertbank.cli.terminal import say, table

if TYPE_CHECKING:
    from expertbank.api.learn import Outcome
    from expertbank.api.moves import Change
    from expertbank.api.versions import Status
    from expertbank.registry.version import Version

FIGURES = {
    "Accuracy": "accuracy",
    "With 5 images": "accuracy_blend_5",
    "Unknown": "unknown_rate",
    "Calibration error": "calibration_error",
}
BASES = {"estimated": "estimated from the new images", "regression": "regression set"}
VERDICTS = {
    "passed": "is the champion.",
    "skipped": "is the champion, and has learned this already, with the same settings.",
    "waiting": "is the challenger, until 'expertbank promote {version}'.",
    "refused": "was refused by the gate. It is the challenger, and the champion stays.",
}


def learned(outcome: Outcome) -> None:
    rows = [
        [
            task,
            name,
            *(f"{outcome.metrics[f'{split}_{key}/{task}']:.1%}" for key in FIGURES.values()),
        ]
        for task in outcome.learned
        for split, name in (("val", "cross-validation"), ("test", "test split"))
        if f"{split}_accuracy/{task}" in outcome.metrics
    ]
    if rows:
        table(["Task", "Measured on", *FIGURES], rows, text_columns=2)
        say()
    if outcome.recalls:
        header = ["Task", "Class", "Images", "Recall in cross-validation", "95% interval"]
        recalls = (
            [r.task, r.label, f"{r.images:,}", f"{r.value:.1%}", f"{r.low:.0%} to {r.high:.0%}"]
            for r in outcome.recalls
        )
        table(header, recalls, text_columns=2)
        say()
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


def _old_tasks(outcome: Outcome) -> None:
    """Print what the domain's other tasks gain or lose."""
    metrics, rows = outcome.metrics, []
    for task in outcome.tasks:
        for kind, basis in BASES.items():
            if (loss := metrics.get(f"{kind}_loss/{task}")) is not None:
                now = metrics.get(f"{kind}_accuracy/{task}")
                rows.append(
                    [task, basis, f"{100 * loss:z.1f}", "" if now is None else f"{now:.1%}"]
                )
    if rows:
        table(["Older task", "Basis", "Points lost", "Accuracy now"], rows, text_columns=2)
        say()


def status(of: Status) -> None:
    say(f"{of.bank}, version {of.version}, is the champion in {of.registry}\n")
    rows = ([t, of.domains[t], ", ".join(of.classes[t]), of.digests[t][:12]] for t in of.tasks)
    table(["Task", "Domain", "Classes", "Data digest"], rows, text_columns=4)
    if of.challenger:
        say(f"\nVersion {of.challenger} is the challenger.")


def history(versions: list[Version]) -> None:
    header = ["Version", "Alias", "Made (UTC)", "By", "Parent", "Gate", "Tasks"]
    rows = (
        [
            v.number,
            " ".join(v.aliases),
            _minute(v.created),
            v.title,
            v.parent or "",
            v.verdict,
            ", ".join(v.tasks),
        ]
        for v in versions
    )
    table(header, rows, text_columns=len(header))
    for version in versions:
        moves = [
            f"{_minute(m.time)} {m.action}" + (f": {m.reason}" if m.reason else "")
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
        say(f"These older versions still hold that expert: {numbers}")


def _minute(time: str) -> str:
    return time[:16].replace("T", " ")
