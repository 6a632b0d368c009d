"""Takes one task's expert out of the champion's bank."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from expertbank.bank.calibration.routing import calibrate_routing
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank, save_bank
from expertbank.errors import ExpertbankError
from expertbank.registry.lineage import ancestors
from expertbank.registry.transaction import Transaction
from expertbank.registry.version import Version


def bank_without(transaction: Transaction, champion: Version, task: str) -> Path:
    """Return the champion's bank less one task. Only that task's domain changes."""
    bank = load_bank(transaction.bank(champion))
    domain, smaller = bank.domain_of(task), bank.without(task)
    kept = {name for name in domain.tasks if name != task}
    # If the domain once had exactly the experts that are left, it was calibrated on real images.
    line = ancestors(champion, transaction.registry.versions())
    older = next((v for v in line if task not in v.tasks and kept <= set(v.tasks)), None)
    with suppress(ExpertbankError):  # That version may have been pruned, or be damaged.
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
