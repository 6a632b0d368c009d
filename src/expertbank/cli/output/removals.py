"""Shows what `erase` and `prune` will delete, asks for consent, and says what was done."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from expertbank.cli.output.terminal import say, tell
from expertbank.errors import UsageError

if TYPE_CHECKING:
    from expertbank.registry.removal.erasing import Erasure
    from expertbank.registry.removal.pruning import Pruning


def consent(command: str, yes: bool, planned: Any) -> bool:
    """Show the plan on standard error and, without `--yes`, ask whether to go on."""
    tell("\n".join(PLANS[command](planned)))
    if yes or not (planned.versions or planned.runs or command == "erase"):
        return True
    print("\nThis cannot be undone. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()).endswith("\n") or not sys.stdin.isatty():
        tell("")
    return answer.strip().lower() in ("y", "yes")


def erased(erasure: Erasure) -> None:
    if not erasure.done:
        return
    say(f"{erasure.task} is erased from the registry.")
    if erasure.version:
        say(f"Version {erasure.version} ({', '.join(erasure.remaining)}) is the champion.")
    else:
        say("The bank has no champion until it learns a task.")
    for warning in erasure.warnings:
        say(f"  {warning}")


def pruned(pruning: Pruning) -> None:
    if pruning.done:
        say(f"Freed {pruning.freed_bytes / 1e6:,.1f} MB.")


def after_asking(result: Erasure | Pruning) -> int:
    if not result.done:
        raise UsageError("Nothing was deleted. Answer 'y', or pass --yes.")
    return 0


def _erasure(plan: Erasure) -> Iterator[str]:
    yield f"Erasing {plan.task} will:"
    if plan.champion and plan.remaining:
        yield f"  register a new champion, which is version {plan.champion} without this task;"
    elif plan.champion:
        yield "  leave the bank without a champion, as it is the champion's only task;"
    if plan.versions:
        yield f"  delete the weights of {_versions(plan.versions)}, which can no longer predict;"
        yield "  delete its data reports and figures, and take it out of the model cards;"
    if plan.other_models:
        yield f"  delete the weights of MLflow's copies in {', '.join(plan.other_models)};"
    if plan.runs:
        yield f"  delete it from {_runs(plan.runs)};"
    for folder in plan.checkpoints:
        yield f"  delete the checkpoints in {folder};"
    for number, tasks in plan.set_aside.items():
        yield f"  keep the experts of {', '.join(tasks)} from version {number}, for a promotion;"
    if plan.abandoned:
        yield f"  give up the challenger, version {plan.abandoned}, as it adds no other task;"
    yield "  record who erased it and when. The history, and other tasks' reports, stay."
    yield from _lost(plan.lost)
    yield "\nIt cannot reach:"
    yield from (f"  {place}" for place in plan.out_of_reach)


def _pruning(plan: Pruning) -> Iterator[str]:
    for number, reason in plan.kept.items():
        yield f"Version {number} keeps its weights, as {reason}."
    if plan.versions:
        yield f"The weights of {_versions(plan.versions)} will be deleted. The reports stay."
    if plan.runs:
        yield f"The weights in {_runs(plan.runs)} will be deleted."
    if not (plan.versions or plan.runs):
        yield "There are no other weights to delete."
    yield from _lost(plan.lost)


def _lost(experts: list[str]) -> Iterator[str]:
    if experts:
        yield "\nNo other version holds these experts, so only their images could bring them back:"
        yield from (f"  {expert}" for expert in experts)


def _versions(numbers: Iterable[int]) -> str:
    *others, last = map(str, numbers)
    return f"versions {', '.join(others)} and {last}" if others else f"version {last}"


def _runs(runs: list[str]) -> str:
    return f"{len(runs)} run{'s' * (len(runs) > 1)} that no version lists"


PLANS: dict[str, Any] = {"erase": _erasure, "prune": _pruning}
