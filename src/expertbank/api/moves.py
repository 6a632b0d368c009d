"""`promote`, `rollback` and `retire`. Each takes the lock that `learn` registers under."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from expertbank.bank.storage import manifest
from expertbank.errors import ExpertbankError, GateError, UsageError
from expertbank.leases import Confirm
from expertbank.registry import publishing
from expertbank.registry.lock import locked
from expertbank.registry.publishing import Release
from expertbank.registry.store import CHALLENGER, Registry
from expertbank.registry.version import Move, Verdict, Version
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, Policy


@dataclass(frozen=True)
class Change:
    version: int
    """The champion now."""
    previous: int | None
    tasks: list[str]
    added: list[str]
    removed: list[str]
    still_held_by: list[int] = field(default_factory=list)
    """After `retire`: the older versions that hold an expert of that task."""


def promote(
    version: int | str,
    *,
    force: bool = False,
    reason: str | None = None,
    policy: Policy | Path | str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Change:
    """Make a version the champion. If that would lose what the champion has learned since, its
    expert joins the champion's instead, in a new version, under `policy` or else its own."""
    if force and not (reason or "").strip():
        raise UsageError("--force needs a --reason, which is recorded with the version.")
    with _Desk.open(bank, home) as desk:
        chosen, champion = desk.registry.get(version), desk.champion
        if champion and chosen.number == champion.number:
            return desk.change(chosen)
        if chosen.verdict == "refused" and not force:
            raise _refusal(f"The gate refused version {chosen.number}", chosen.reasons)
        action = "forced" if force else "promoted"
        if champion is None or desk.in_line(chosen, champion):
            return desk.crown(chosen, action, reason)
        if desk.holds_experts_of(chosen, champion):
            return desk.change(champion)
        rules = Policy.of(policy or chosen.policy)
        joined = desk.join(chosen, champion, rules, force)
        change = desk.crown(joined, action, reason)
        publishing.note(desk.registry, chosen, Move(f"{action} as version {joined.number}", reason))
        desk.registry.drop_alias(CHALLENGER, chosen)
        return change


def rollback(
    *, reason: str | None = None, bank: str = DEFAULT_BANK, home: Path | str | None = None
) -> Change:
    """Make the champion's parent the champion."""
    with _Desk.open(bank, home) as desk:
        champion = desk.registry.get()
        if champion.parent is None:
            raise UsageError(
                f"Version {champion.number} is the first: it has no parent to go back to."
            )
        parent = desk.registry.get(champion.parent)
        return desk.crown(parent, f"restored, rolling back version {champion.number}", reason)


def retire(
    task: str,
    *,
    reason: str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Change:
    """Register the champion without one task's expert, as the new champion."""
    with _Desk.open(bank, home) as desk:
        champion = desk.registry.get()
        if task not in champion.tasks:
            raise UsageError(
                f"The bank has no task {task!r}. It holds: {', '.join(champion.tasks)}."
            )
        if champion.tasks == [task]:
            raise UsageError(f"{task} is the bank's only task. Delete the model in MLflow instead.")
        folder = desk.without(task, champion)
        release = Release(f"retire {task}", folder, champion.number, Verdict("passed"))
        change = desk.crown(publishing.record(desk.registry, release), f"retired {task}", reason)
        holders = [each.number for each in desk.registry.versions() if task in each.tasks]
        return replace(change, still_held_by=holders)


@dataclass(frozen=True)
class _Desk:
    """A locked registry, and the champion that it had when the lock was taken."""

    registry: Registry
    champion: Version | None
    confirm: Confirm
    folder: Path

    @classmethod
    @contextmanager
    def open(cls, bank: str, home: Path | str | None) -> Iterator["_Desk"]:
        registry = Registry(bank, home)
        registry.require_model()
        with locked(registry) as confirm, scratch() as folder:
            yield cls(registry, registry.find(), confirm, folder)

    def bank(self, version: Version) -> Path:
        return self.registry.download(version, self.folder / str(version.number))

    def crown(self, version: Version, action: str, reason: str | None) -> Change:
        manifest.verify(self.bank(version))
        over = self.champion.number if self.champion else None
        publishing.crown(self.registry, version, over, self.confirm, Move(action, reason))
        return self.change(version)

    def change(self, version: Version) -> Change:
        previous, before = (
            (self.champion.number, self.champion.tasks) if self.champion else (None, [])
        )
        added = [task for task in version.tasks if task not in before]
        removed = [task for task in before if task not in version.tasks]
        return Change(version.number, previous, version.tasks, added, removed)

    def ancestors(self, version: Version) -> Iterator[Version]:
        while version.parent and (parent := self.registry.find(version.parent)):
            yield (version := parent)

    def in_line(self, chosen: Version, champion: Version) -> bool:
        """Whether moving the alias is what was meant: a step back, or forward again."""
        if chosen.parent == champion.number or chosen in self.ancestors(champion):
            return True
        return chosen.verdict == "passed" and champion in self.ancestors(chosen)

    def holds_experts_of(self, chosen: Version, champion: Version) -> bool:
        held = manifest.tasks(self.bank(champion))
        own = [task for task in manifest.tasks(self.bank(chosen)) if task.name in chosen.learned]
        return bool(own) and all(task in held for task in own)

    def join(self, chosen: Version, champion: Version, policy: Policy, force: bool) -> Version:
        from expertbank.bank.storage import serialization
        from expertbank.steps.learn.merge import graft

        if not chosen.learned:
            raise UsageError(
                f"Version {chosen.number} ({chosen.title}) adds no expert, and the champion has "
                "moved since. Run that command again."
            )
        donor, base = serialization.load(self.bank(chosen)), serialization.load(self.bank(champion))
        grown, verdict = graft(base, [(donor, task) for task in chosen.learned], policy, seed=0)
        if verdict.outcome == "refused" and not force:
            raise _refusal(
                f"Version {chosen.number} does not fit the current champion", verdict.reasons
            )
        if chosen.verdict == "refused":
            verdict = Verdict("refused", list(dict.fromkeys(chosen.reasons + verdict.reasons)))
        serialization.save(grown, self.folder / "joined")
        title = f"promote version {chosen.number}"
        release = Release(
            title, self.folder / "joined", champion.number, verdict, chosen.learned, policy
        )
        return publishing.record(self.registry, release)

    def without(self, task: str, champion: Version) -> Path:
        """An ancestor with the very same experts was calibrated on real images, so it is best."""
        from expertbank.bank.calibration import routers
        from expertbank.bank.storage import serialization

        folder = self.bank(champion)
        kept = [each for each in _experts(folder) if each["task"]["name"] != task]
        names = [name for name in champion.tasks if name != task]
        for older in (each for each in self.ancestors(champion) if each.tasks == names):
            with suppress(ExpertbankError):  # It may have been purged, or be damaged.
                manifest.verify(earlier := self.bank(older))
                if _experts(earlier) == kept:
                    return earlier
        smaller = routers.calibrate_routing(serialization.load(folder).without(task), {}, seed=0)
        serialization.save(smaller, self.folder / "smaller")
        return self.folder / "smaller"


def _experts(bank: Path) -> list[dict[str, Any]]:
    """Without their calibration, which follows from the rest, and gains keys between formats."""
    return [entry | {"calibration": None} for entry in manifest.read(bank)["experts"]]


def _refusal(headline: str, reasons: list[str]) -> GateError:
    lines = [f"{headline}:", *(f"  {reason}" for reason in reasons)]
    return GateError("\n".join([*lines, "To promote it all the same, add --force --reason TEXT."]))
