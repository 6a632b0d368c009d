"""The commands `erase` and `prune`, which delete for good. Neither acts without consent."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from expertbank.errors import OutageError, UsageError
from expertbank.registry import erasures, lock, promotion
from expertbank.registry.removal import erasing, pruning
from expertbank.registry.removal.erasing import Erasure
from expertbank.registry.removal.pruning import Pruning
from expertbank.registry.store import Registry
from expertbank.registry.transaction import begin
from expertbank.settings import CHAMPION, DEFAULT_BANK

type Consent[T] = bool | Callable[[T], bool]
"""True, or a function that is shown the plan and decides."""


def erase(
    task: str,
    *,
    yes: Consent[Erasure] = False,
    reason: str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Erasure:
    """Delete every expert that a task has had, and its reports, from the whole registry.

    Without `yes`, nothing changes, and the result says what would.
    """
    registry = Registry(bank, home)
    planned = erasing.plan(registry, task)
    if not _is_given(yes, planned, registry):
        return planned
    with begin(registry) as transaction:
        planned, warnings = _unchanged(planned, erasing.plan(registry, planned.task), yes), []
        # This comes first, so that no run brings the task back even if the rest breaks off.
        erasures.record(registry, planned.task, transaction.user, reason)
        if planned.champion and planned.remaining:
            warnings = promotion.retire(transaction, planned.task, reason).warnings
        elif planned.champion:
            registry.drop_alias(CHAMPION, registry.get())
        warnings += erasing.carry_out(transaction, planned, reason)
        champion = registry.aliases().get(CHAMPION)
    return replace(planned, done=True, version=champion, warnings=warnings)


def prune(
    keep: int,
    *,
    yes: Consent[Pruning] = False,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Pruning:
    """Delete the weights of all but the newest `keep` versions. Their history and reports stay.

    A version that has an alias or waits for approval keeps its weights too. Without `yes`, nothing
    changes, and the result says what would.
    """
    if keep < 0:
        raise UsageError(f"--keep must be 0 or more, not {keep}.")
    registry = Registry(bank, home)
    registry.require_model()
    planned = pruning.plan(registry, keep)
    if not _is_given(yes, planned, registry):
        return planned
    with begin(registry) as transaction:
        planned = _unchanged(planned, pruning.plan(registry, keep), yes)
        return pruning.carry_out(transaction, planned)


def _is_given[T](consent: Consent[T], planned: T, registry: Registry) -> bool:
    if consent:  # Check that the lock can be taken before anyone is asked to confirm.
        lock.require_usable(registry)
    return consent(planned) if callable(consent) else consent


def _unchanged[T](shown: T, now: T, consent: Consent[T]) -> T:
    """Return the present plan, or raise an error if it is not the one that a person confirmed.

    The lock is not held while they read the plan, so the bank may have changed meanwhile.
    """
    if callable(consent) and now != shown:
        raise OutageError(
            "The bank has changed meanwhile, so nothing was deleted. Run the command again.",
            anonymous=True,
        )
    return now
