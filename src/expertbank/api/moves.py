"""The commands `promote`, `rollback` and `retire`. Each takes the same lock as `learn`."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from expertbank.errors import UsageError
from expertbank.registry import promotion
from expertbank.registry.lineage import ancestors
from expertbank.registry.move import FORCED, PROMOTED, RESTORED, Move
from expertbank.registry.promotion import Change
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction, begin
from expertbank.registry.version import Version
from expertbank.settings import DEFAULT_BANK, Policy
from expertbank.spelling import tidy


def promote(
    version: int | str,
    *,
    force: bool = False,
    reason: str | None = None,
    policy: Policy | Path | str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Change:
    """Make a version the champion.

    If that would lose what the champion has learned since, the version's experts join the
    champion's in a new version, which the gate judges. `policy` becomes the bank's policy, even if
    the version is the champion already.
    """
    if force and not (reason or "").strip():
        raise UsageError("--force needs a --reason, which is recorded with the version.")
    asked = Policy.asked_for(policy)
    with _begin(bank, home) as transaction:
        chosen, new_policy = transaction.registry.get(version), transaction.policy.changed_by(asked)
        move = Move(FORCED if force else PROMOTED, reason)
        change = promotion.promote(transaction, chosen, new_policy, move, force)
        transaction.set_policy(new_policy, transaction.registry.get(change.version), reason)
        return change


def rollback(
    *, reason: str | None = None, bank: str = DEFAULT_BANK, home: Path | str | None = None
) -> Change:
    """Make the champion's parent the champion."""
    with _begin(bank, home) as transaction:
        champion = transaction.registry.get()
        if champion.parent is None:
            raise UsageError(
                f"Version {champion.number} is the first: it has no parent to go back to."
            )
        parent = transaction.registry.find(champion.parent)
        if parent is None or not parent.has_weights:
            raise _no_way_back(transaction.registry, champion, parent)
        move = Move(RESTORED.format(number=champion.number), reason)
        return promotion.set_champion(transaction, parent, move)


def retire(
    task: str,
    *,
    reason: str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Change:
    """Register the champion without one task's expert, as the new champion."""
    with _begin(bank, home) as transaction:
        champion = transaction.registry.get()
        if task not in champion.tasks and (task := tidy(task)) not in champion.tasks:
            raise UsageError(
                f"The bank has no task {task!r}. It holds: {', '.join(champion.tasks)}."
            )
        if champion.tasks == [task]:
            raise UsageError(f"{task} is the bank's only task. 'expertbank erase' empties a bank.")
        change = promotion.retire(transaction, task, reason)
        versions = transaction.registry.versions()
        holders = [each.number for each in versions if task in each.tasks and each.has_weights]
        return replace(change, still_held_by=holders)


def _begin(bank: str, home: Path | str | None) -> AbstractContextManager[Transaction]:
    registry = Registry(bank, home)
    registry.require_model()
    return begin(registry)


def _no_way_back(registry: Registry, champion: Version, parent: Version | None) -> UsageError:
    fate = f"its weights were {parent.weights}" if parent else "it was deleted"
    whole = (each for each in ancestors(champion, registry.versions()) if each.has_weights)
    advice = "No earlier champion is left. 'expertbank retire' takes a task out."
    if nearest := next(whole, None):
        advice = f"'expertbank promote {nearest.number}' goes back to the nearest that is left."
    return UsageError(f"Version {champion.parent} came before the champion, but {fate}. {advice}")
