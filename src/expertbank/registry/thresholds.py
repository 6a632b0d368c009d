"""Registers a version that differs from an earlier one only in its thresholds."""

from dataclasses import replace
from pathlib import Path

from expertbank import progress
from expertbank.bank.bank import Bank
from expertbank.bank.storage.serialization import save_bank
from expertbank.errors import UsageError
from expertbank.registry import gate
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction, begin
from expertbank.registry.version import PROMOTED_FROM, Verdict, Version
from expertbank.settings import Policy


def require_tunable(base: Version, champion: Version | None) -> None:
    """Only the champion can be tuned, or a version that would take its place as it is."""
    if (champion.number if champion else None) not in (base.number, base.parent):
        raise UsageError(
            f"Version {base.number} is not the champion, and was not built on it, so its "
            "thresholds could not be put in use. Promote it first, or tune the champion."
        )


def register(
    registry: Registry, base: Version, tuned: Bank, evaluation: Path, asked: Policy | None
) -> Version:
    """Publish `tuned`, which is the bank of `base` with new thresholds."""
    progress.announce("Registering")
    with begin(registry) as transaction:
        require_tunable(base, transaction.champion)  # It may have moved by now.
        registry.get(base.number).require_weights()  # Or one of its tasks may have been erased.
        save_bank(tuned, folder := transaction.folder / "tuned")
        title, policy = f"tune version {base.number}", transaction.policy.changed_by(asked)
        verdict, artifacts = gate.decide([], policy), {"evaluation": evaluation}
        new = NewVersion(title, folder, verdict, policy=policy, artifacts=artifacts)
        if base.number != transaction.champion_number:
            verdict, tags = _inherited(base, transaction), {PROMOTED_FROM: str(base.number)}
            new = replace(new, verdict=verdict, learned=base.learned, tags=tags)
        return transaction.publish(new)


def _inherited(base: Version, transaction: Transaction) -> Verdict:
    """Return the verdict on a tuned challenger: refused if it was refused, and otherwise waiting.

    Any threshold that it still lacks is found again when it is published.
    """
    lapses = list(map(gate.lapse, transaction.champion_thresholds))
    return Verdict(
        "refused" if base.verdict == "refused" else "waiting",
        [
            f"It adds thresholds to version {base.number}, which is not in use.",
            *(reason for reason in base.reasons if reason not in lapses),
        ],
        base.warnings,
    )
