"""Decides which versions can spare their weights, and frees them."""

from dataclasses import dataclass, replace

from expertbank import progress
from expertbank.registry.artifacts import EXPERTS, MODEL
from expertbank.registry.embedded import sharing
from expertbank.registry.removal import weights
from expertbank.registry.removal.holdings import ExpertId, Holdings
from expertbank.registry.store import Registry
from expertbank.registry.transaction import Transaction
from expertbank.registry.version import Version
from expertbank.settings import CHAMPION


@dataclass(frozen=True)
class Pruning:
    """What `prune` will do or, once it is `done`, has done."""

    versions: list[int]
    """The versions that lose their weights."""
    kept: dict[int, str]
    """The versions that keep theirs, each with the reason."""
    runs: list[str]
    """The runs that no version lists, and that lose the weights which they left behind."""
    lost: list[str]
    """The experts that no other version holds."""
    done: bool = False
    freed_bytes: int = 0


def plan(registry: Registry, keep: int) -> Pruning:
    versions = registry.versions()
    holding = [each for each in versions if each.has_weights or _size(registry, each)]
    newest, holdings = holding[::-1][:keep], Holdings(versions)
    in_use = holdings.held_by(each for each in versions if CHAMPION in each.aliases)
    reasons = {
        each.number: _why_keep(registry, each, each in newest, holdings.learned_by(each), in_use)
        for each in holding
    }
    going = [each for each in holding if not reasons[each.number]]
    staying = holdings.held_by(each for each in holding if reasons[each.number])
    set_aside = {
        expert
        for each in going
        for expert in holdings.learned_by(each)
        if not each.has_weights and registry.artifacts(each).has(f"{EXPERTS}/{expert.task}")
    }
    unlisted = registry.unlisted_runs()
    return Pruning(
        versions=[each.number for each in going],
        kept={number: reason for number, reason in reasons.items() if reason},
        runs=[run.info.run_id for run in unlisted if weights.size(registry.artifacts(run))],
        lost=list(map(str, sorted((holdings.held_by(going) | set_aside) - staying))),
    )


def carry_out(transaction: Transaction, planned: Pruning) -> Pruning:
    registry, freed = transaction.registry, 0
    before = sharing.size_on_disk(registry.embedded.artifacts) if registry.embedded else 0
    for number in progress.track(planned.versions, "Pruning versions", len(planned.versions)):
        version = registry.get(number)
        freed += _size(registry, version)
        how = "pruned" if version.has_weights else version.weights
        transaction.confirm()
        weights.remove(registry, version, how, transaction.folder)
        registry.artifacts(version).delete(EXPERTS)
    for run in registry.unlisted_runs():
        if run.info.run_id in planned.runs:
            freed += weights.size(artifacts := registry.artifacts(run))
            artifacts.delete(MODEL)
            artifacts.delete(EXPERTS)
    if registry.embedded:  # A copy of the store may have lost its links.
        sharing.share_files(registry.embedded.artifacts)
        freed = max(0, before - sharing.size_on_disk(registry.embedded.artifacts))
    return replace(planned, done=True, freed_bytes=freed)


def _why_keep(
    registry: Registry,
    version: Version,
    is_new: bool,
    learned: set[ExpertId],
    in_use: set[ExpertId],
) -> str | None:
    if version.aliases:
        return f"it is @{', @'.join(version.aliases)}"
    is_decided = version.was_approved or (learned and learned <= in_use)
    if version.verdict == "waiting" and not is_decided:
        return "it waits for approval"
    if is_new:
        return "it is among the newest"
    if others := registry.models_of(version.run_id) - {registry.name}:
        return f"the registered model {min(others)} uses its files"
    return None


def _size(registry: Registry, version: Version) -> int:
    artifacts = registry.artifacts(version)
    return weights.size(artifacts) + artifacts.size(EXPERTS)
