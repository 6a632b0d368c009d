"""Changes a bank's versions and aliases under its lock."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from expertbank import progress, users
from expertbank.bank.storage import manifest
from expertbank.bank.threshold import Threshold, missing
from expertbank.errors import OutageError
from expertbank.leases import Confirm
from expertbank.registry import policies, publishing
from expertbank.registry.artifacts import EXPERTS
from expertbank.registry.lock import locked
from expertbank.registry.move import Move
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.version import MOVE, REQUEST, USER, Version
from expertbank.scratch import scratch
from expertbank.settings import CHALLENGER, CHAMPION, Policy


@dataclass
class Transaction:
    """A locked registry, the champion and the policy that it had then, and scratch space."""

    registry: Registry
    champion: Version | None
    policy: Policy
    user: str
    confirm: Confirm
    folder: Path
    _banks: dict[int, Path] = field(default_factory=dict)

    @property
    def champion_number(self) -> int | None:
        return self.champion.number if self.champion else None

    @property
    def champion_thresholds(self) -> list[Threshold]:
        return self.champion.thresholds if self.champion else []

    def bank(self, version: Version) -> Path:
        """Return the folder of a version's bank, which is downloaded and checked only once."""
        if (number := version.number) not in self._banks:
            self._banks[number] = self.registry.verified(version, self.folder / str(number))
        return self._banks[number]

    def new_experts(self, version: Version) -> dict[str, Path]:
        """Return a bank for each task that a version learned, if its expert is still there."""
        if version.has_weights:
            return dict.fromkeys(version.learned, self.bank(version))
        artifacts, folder = self.registry.artifacts(version), self.folder / str(version.number)
        names = {task: f"{EXPERTS}/{task}" for task in version.learned}
        return {
            t: artifacts.fetch(name, folder) for t, name in names.items() if artifacts.has(name)
        }

    def champion_bank(self) -> Path:
        """Return the champion's bank or, if there is no champion, a path that holds none."""
        return self.bank(self.champion) if self.champion else self.folder / "none"

    def log(self, new: NewVersion) -> Version:
        """Write a run and a version whose parent is the champion. No alias moves."""
        new = replace(new, tags={USER: self.user, **new.tags})
        return publishing.log_version(self.registry, new, self.champion_number, self.confirm)

    def publish(self, new: NewVersion) -> Version:
        """Log a version, and make it the champion if it passed, or else the challenger."""
        from expertbank.registry import gate  # It imports torch, which a move does not need.

        lapsed = missing(self.champion_thresholds, manifest.thresholds(new.bank))
        new = replace(new, verdict=gate.with_lapses(new.verdict, lapsed))
        version = self.log(new)
        self.set_policy(new.policy or self.policy, version)
        # The alias moves last, so that whatever breaks this off leaves the champion as it was.
        if new.verdict.outcome == "passed":
            self.set_champion(version)
        else:
            self.registry.set_alias(CHALLENGER, version)
        return self.registry.get(version.number)

    def set_champion(self, version: Version, move: Move | None = None) -> None:
        """Move the alias, unless the lock was lost or someone moved it without taking the lock."""
        if self.registry.aliases().get(CHAMPION) != self.champion_number:
            raise OutageError(
                "The champion was moved from outside just now. Run the command again.",
                anonymous=True,
            )
        if move:  # This comes first, so that no forced promotion is ever without its reason.
            self.confirm()
            self.record_move(version, move)
        self.confirm()
        self.registry.set_alias(CHAMPION, version)
        self.registry.drop_alias(CHALLENGER, version)

    def set_policy(self, policy: Policy, version: Version, reason: str | None = None) -> None:
        """Make a policy the bank's. A change is recorded with the version that it came with."""
        if changes := policies.differences(self.policy, policy):
            self.confirm()
            self.record_move(version, Move(f"changed the bank's policy: {changes}", reason))
            progress.announce(f"The bank's policy changes, for later runs too: {changes}")
        policies.store(self.registry, policy)
        self.policy = policy

    def record_move(self, version: Version, move: Move) -> None:
        """Record with a version what someone decided about it."""
        value = json.dumps(asdict(replace(move, user=self.user)), ensure_ascii=False)
        self.registry.set_tag(version, f"{MOVE}{time.time_ns()}", value)


@contextmanager
def begin(registry: Registry, user: str | None = None) -> Iterator[Transaction]:
    """Take the lock. `user` is who asked for the work, if that is not who runs this process."""
    with locked(registry) as confirm, scratch() as folder:
        champion, policy = registry.find(), policies.stored(registry)
        yield Transaction(registry, champion, policy, user or users.current(), confirm, folder)


def register_once(
    registry: Registry,
    request_id: str,
    user: str | None,
    prepare: Callable[[Transaction], NewVersion | None],
) -> Version | None:
    """Take the lock, and publish the version that `prepare` returns, if it returns one.

    A step may be retried although it had finished. Then its version is only returned.
    """
    progress.announce("Registering")
    with begin(registry, user) as transaction:
        if (earlier := registry.made_by(request_id)) and earlier.aliases:
            return earlier
        if (new := prepare(transaction)) is None:
            return None
        return transaction.publish(replace(new, tags={REQUEST: request_id, **new.tags}))
