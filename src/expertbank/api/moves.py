"""The commands `promote`, `rollback` and `retire`. Each takes the same lock as `learn`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from expertbank.bank.storage import manifest
from expertbank.bank.threshold import Threshold, missing
from expertbank.errors import ExpertbankError, GateError, UsageError
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction, begin
from expertbank.registry.version import PROMOTED_FROM, Move, Verdict, Version
from expertbank.settings import CHALLENGER, DEFAULT_BANK, Policy
from expertbank.spelling import tidy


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
        move = Move("forced" if force else "promoted", reason)
        change = _promote(transaction, chosen, new_policy, move, force)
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
        parent = transaction.registry.get(champion.parent)
        move = Move(f"restored, rolling back version {champion.number}", reason)
        return _set_champion(transaction, parent, move)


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
            raise UsageError(f"{task} is the bank's only task. Delete the model in MLflow instead.")
        folder = _bank_without(transaction, champion, task)
        smaller = transaction.log(NewVersion(f"retire {task}", folder, Verdict("passed")))
        change = _set_champion(transaction, smaller, Move(f"retired {task}", reason))
        holders = [each.number for each in transaction.registry.versions() if task in each.tasks]
        return replace(change, still_held_by=holders)


def _begin(bank: str, home: Path | str | None) -> AbstractContextManager[Transaction]:
    registry = Registry(bank, home)
    registry.require_model()
    return begin(registry)


def _promote(
    transaction: Transaction, chosen: Version, policy: Policy, move: Move, force: bool
) -> Change:
    registry, champion = transaction.registry, transaction.champion
    if champion and chosen.number == champion.number:
        return _change(champion, chosen)
    if chosen.verdict == "refused" and not force:
        raise _refusal(f"The gate refused version {chosen.number}", chosen.reasons)
    if champion is None or _is_in_line(registry, chosen, champion):
        return _set_champion(transaction, chosen, move)
    if _champion_has_experts_of(transaction, chosen):
        if _weakened(chosen.thresholds, champion):
            raise UsageError(
                f"The champion has the experts of version {chosen.number}, but has moved since "
                "that was tuned. Run 'expertbank tune' again."
            )
        return _change(champion, champion)
    new = _join(transaction, chosen, policy, force)
    if not force:
        _hold_if_thresholds_lapse(transaction, chosen, new)
    change = _set_champion(transaction, joined := transaction.log(new), move)
    action = f"{move.action} as version {joined.number}"
    transaction.record_move(chosen, replace(move, action=action))
    registry.drop_alias(CHALLENGER, chosen)
    return replace(change, warnings=[*change.warnings, *joined.warnings])


def _hold_if_thresholds_lapse(transaction: Transaction, chosen: Version, new: NewVersion) -> None:
    """Make the joined version the challenger, so that it can be tuned before it is in use."""
    from expertbank.registry import gate

    kept, held = manifest.thresholds(new.bank), transaction.champion_thresholds
    if missing([*held, *chosen.thresholds], kept):
        verdict = gate.with_lapses(new.verdict, missing(chosen.thresholds, [*held, *kept]))
        waiting = transaction.publish(replace(new, verdict=verdict))
        headline = f"Version {chosen.number} joined the champion as version {waiting.number}"
        raise GateError("\n  ".join([f"{headline}, which waits:", *waiting.reasons]))


def _set_champion(transaction: Transaction, version: Version, move: Move) -> Change:
    manifest.verify(transaction.bank(version))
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


def _ancestors(registry: Registry, version: Version) -> Iterator[Version]:
    while version.parent and (parent := registry.find(version.parent)):
        yield (version := parent)


def _is_in_line(registry: Registry, chosen: Version, champion: Version) -> bool:
    """Tell whether moving the alias is enough: it is a step back, or a step forward again."""
    if champion.number in (chosen.parent, chosen.promoted_from):
        return True
    if chosen in _ancestors(registry, champion):
        return True
    return chosen.verdict == "passed" and champion in _ancestors(registry, chosen)


def _champion_has_experts_of(transaction: Transaction, chosen: Version) -> bool:
    held = manifest.tasks(transaction.champion_bank())
    own = [task for task in manifest.tasks(transaction.bank(chosen)) if task.name in chosen.learned]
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
    source, champion = load_bank(transaction.bank(chosen)), load_bank(transaction.champion_bank())
    experts = [(source, task) for task in chosen.learned]
    grown, verdict = merge_experts(champion, experts, policy, seed=0, may_ask=False)
    if verdict.outcome == "refused" and not force:
        headline = f"Version {chosen.number} does not fit the current champion"
        raise _refusal(headline, verdict.reasons)
    if chosen.verdict == "refused":
        verdict = Verdict("refused", list(dict.fromkeys(chosen.reasons + verdict.reasons)))
    save_bank(grown, folder := transaction.folder / "joined")
    title, tags = f"promote version {chosen.number}", {PROMOTED_FROM: str(chosen.number)}
    return NewVersion(title, folder, verdict, chosen.learned, policy, tags=tags)


def _require_no_unseen_replacement(transaction: Transaction, chosen: Version) -> None:
    """Refuse to discard what the champion has learned since, under the name of a chosen task."""
    parent = transaction.registry.find(chosen.parent) if chosen.parent else None
    held = transaction.champion.digests if transaction.champion else {}
    for task in chosen.learned:
        if held.get(task) not in (None, chosen.digests[task], parent and parent.digests.get(task)):
            reason = f"The champion has learned other data as {task} since, which would be lost."
            raise _refusal(f"Version {chosen.number} does not fit the current champion", [reason])


def _bank_without(transaction: Transaction, champion: Version, task: str) -> Path:
    """Return the champion's bank less one task. Only that task's domain changes."""
    from expertbank.bank.calibration.routing import calibrate_routing
    from expertbank.bank.storage.serialization import load_bank, save_bank

    bank = load_bank(transaction.bank(champion))
    domain, smaller = bank.domain_of(task), bank.without(task)
    kept = {name for name in domain.tasks if name != task}
    # If the domain once had exactly the experts that are left, it was calibrated on real images.
    ancestors = _ancestors(transaction.registry, champion)
    older = next((v for v in ancestors if task not in v.tasks and kept <= set(v.tasks)), None)
    with suppress(ExpertbankError):  # That version may have been purged, or be damaged.
        if kept and older and _same_experts(transaction, older, champion, kept):
            earlier = load_bank(transaction.bank(older)).domain_of(min(kept))
            if set(earlier.tasks) == kept:
                restored = replace(earlier, name=domain.name)
                for name in kept:  # A smoother may have been chosen since.
                    restored = restored.with_swapped(bank.expert(name))
                smaller = smaller.with_domain(restored)
    save_bank(calibrate_routing(smaller, {}, seed=0), transaction.folder / "smaller")
    return transaction.folder / "smaller"


def _same_experts(
    transaction: Transaction, first: Version, second: Version, tasks: set[str]
) -> bool:
    ours, theirs = (
        {e["task"]["name"]: (e["task"], e["sha256"]) for e in manifest.read(folder)["experts"]}
        for folder in map(transaction.bank, (first, second))
    )
    return all(ours[task] == theirs[task] for task in tasks)


def _refusal(headline: str, reasons: list[str]) -> GateError:
    lines = [f"{headline}:", *(f"  {reason}" for reason in reasons)]
    return GateError("\n".join([*lines, "To promote it all the same, add --force --reason TEXT."]))
