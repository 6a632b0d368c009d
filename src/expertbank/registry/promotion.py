"""The rules by which a person changes the champion. Call these under the bank's lock."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from expertbank.bank.storage import manifest
from expertbank.bank.threshold import Threshold, missing
from expertbank.errors import GateError, UsageError
from expertbank.registry.lineage import ancestors
from expertbank.registry.move import JOINED, RETIRED, Move
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction
from expertbank.registry.version import PROMOTED_FROM, Verdict, Version
from expertbank.settings import CHALLENGER, Policy


@dataclass(frozen=True)
class Change:
    """How a promotion, a rollback or a retirement changed the champion."""

    version: int
    """The version that is the champion now."""
    previous: int | None
    tasks: list[str]
    added: list[str]
    removed: list[str]
    still_held_by: list[int] = field(default_factory=list)
    """After `retire`, these older versions still hold an expert of that task."""
    warnings: list[str] = field(default_factory=list)
    """The thresholds that were lost, and what the gate noticed when an expert joined a champion."""


def promote(
    transaction: Transaction, chosen: Version, policy: Policy, move: Move, force: bool
) -> Change:
    """Make `chosen` the champion, or add its experts to a champion that has moved on since."""
    registry, champion = transaction.registry, transaction.champion
    if champion and chosen.number == champion.number:
        return _change(champion, chosen)
    if not chosen.has_weights and not transaction.new_experts(chosen):
        chosen.require_weights()
    if chosen.verdict == "refused" and not force:
        raise _refusal(f"The gate refused version {chosen.number}", chosen.reasons)
    if chosen.has_weights and (champion is None or _is_in_line(registry, chosen, champion)):
        return set_champion(transaction, chosen, move)
    if champion and _champion_has_experts_of(transaction, chosen):
        if _weakened(chosen.thresholds, champion):
            raise UsageError(
                f"The champion has the experts of version {chosen.number}, but has moved since "
                "that was tuned. Run 'expertbank tune' again."
            )
        remark = f"It holds what version {chosen.number} learned, so there is nothing to add."
        return replace(_change(champion, champion), warnings=[remark])
    new = _join(transaction, chosen, policy, force)
    if not force:
        _hold_if_thresholds_lapse(transaction, chosen, new)
    change = set_champion(transaction, joined := transaction.log(new), move)
    action = JOINED.format(action=move.action, number=joined.number)
    transaction.record_move(chosen, replace(move, action=action))
    registry.drop_alias(CHALLENGER, chosen)
    return replace(change, warnings=[*change.warnings, *joined.warnings])


def retire(transaction: Transaction, task: str, reason: str | None) -> Change:
    """Register the champion's bank without one task, and make that version the champion."""
    from expertbank.registry.removal.retiring import bank_without

    assert transaction.champion
    folder = bank_without(transaction, transaction.champion, task)
    smaller = transaction.log(NewVersion(f"retire {task}", folder, Verdict("passed")))
    return set_champion(transaction, smaller, Move(RETIRED.format(task=task), reason))


def _hold_if_thresholds_lapse(transaction: Transaction, chosen: Version, new: NewVersion) -> None:
    """Make the joined version the challenger, so that it can be tuned before it is in use."""
    from expertbank.registry import gate

    kept, held = manifest.thresholds(new.bank), transaction.champion_thresholds
    if missing([*held, *chosen.thresholds], kept):
        verdict = gate.with_lapses(new.verdict, missing(chosen.thresholds, [*held, *kept]))
        waiting = transaction.publish(replace(new, verdict=verdict))
        headline = f"Version {chosen.number} joined the champion as version {waiting.number}"
        raise GateError("\n  ".join([f"{headline}, which waits:", *waiting.reasons]))


def set_champion(transaction: Transaction, version: Version, move: Move) -> Change:
    transaction.bank(version)  # This refuses a damaged one.
    transaction.set_champion(version, move)
    return _change(transaction.champion, version)


def _change(previous: Version | None, version: Version) -> Change:
    number, before = (previous.number, previous.tasks) if previous else (None, [])
    added = [task for task in version.tasks if task not in before]
    removed = [task for task in before if task not in version.tasks]
    weakened = _weakened(previous.thresholds if previous else [], version)
    warnings = [f"It lacks {each}. 'expertbank tune' sets that again." for each in weakened]
    return Change(version.number, number, version.tasks, added, removed, warnings=warnings)


def _weakened(before: Sequence[Threshold], version: Version) -> list[Threshold]:
    return [old for old in before if not any(new.covers(old) for new in version.thresholds)]


def _is_in_line(registry: Registry, chosen: Version, champion: Version) -> bool:
    """Tell whether moving the alias is enough.

    It is if the version was built on the champion, is one of its ancestors, or is a descendant that
    has been the champion before.
    """
    if champion.number in (chosen.parent, chosen.promoted_from):
        return True
    versions = registry.versions()
    if chosen in ancestors(champion, versions):
        return True
    return chosen.was_champion and champion in ancestors(chosen, versions)


def _champion_has_experts_of(transaction: Transaction, chosen: Version) -> bool:
    held, banks = manifest.tasks(transaction.champion_bank()), transaction.new_experts(chosen)
    own = [task for name in banks for task in manifest.tasks(banks[name]) if task.name == name]
    return bool(own) and all(task in held for task in own)


def _join(transaction: Transaction, chosen: Version, policy: Policy, force: bool) -> NewVersion:
    """Make a version that holds the champion's experts and those that `chosen` learned."""
    from expertbank.bank.storage.serialization import load_bank, save_bank
    from expertbank.registry.merging import merge_experts

    if not chosen.learned:
        raise UsageError(
            f"Version {chosen.number} ({chosen.title}) adds no expert, and the champion has "
            "moved since. Repeat the command that made it."
        )
    if not force:
        _require_no_unseen_replacement(transaction, chosen)
    champion = load_bank(transaction.champion_bank()) if transaction.champion else None
    load, banks = cache(load_bank), transaction.new_experts(chosen)
    experts = [(load(folder), task) for task, folder in banks.items()]
    grown, verdict = merge_experts(champion, experts, policy, seed=0, may_ask=False)
    if verdict.outcome == "refused" and not force:
        headline = f"Version {chosen.number} does not fit the current champion"
        raise _refusal(headline, verdict.reasons)
    if chosen.verdict == "refused":
        verdict = Verdict("refused", list(dict.fromkeys(chosen.reasons + verdict.reasons)))
    save_bank(grown, folder := transaction.folder / "joined")
    title, tags = f"promote version {chosen.number}", {PROMOTED_FROM: str(chosen.number)}
    return NewVersion(title, folder, verdict, list(banks), policy, tags=tags)


def _require_no_unseen_replacement(transaction: Transaction, chosen: Version) -> None:
    """Refuse to discard what the champion has learned since, under the name of a chosen task."""
    parent = transaction.registry.find(chosen.parent) if chosen.parent else None
    held = transaction.champion.digests if transaction.champion else {}
    for task in chosen.learned:
        if held.get(task) not in (None, chosen.digests[task], parent and parent.digests.get(task)):
            reason = f"The champion has learned other data as {task} since, which would be lost."
            raise _refusal(f"Version {chosen.number} does not fit the current champion", [reason])


def _refusal(headline: str, reasons: list[str]) -> GateError:
    lines = [f"{headline}:", *(f"  {reason}" for reason in reasons)]
    return GateError("\n".join([*lines, "To promote it all the same, add --force --reason TEXT."]))
