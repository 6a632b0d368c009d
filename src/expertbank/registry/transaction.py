"""Changes a bank's versions and aliases under its lock."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from expertbank import progress
from expertbank.errors import OutageError
from expertbank.leases import Confirm
from expertbank.registry import publishing
from expertbank.registry.lock import locked
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.version import MOVE, REQUEST, Move, Version
from expertbank.scratch import scratch
from expertbank.settings import CHALLENGER, CHAMPION


@dataclass(frozen=True)
class Transaction:
    """A locked registry, the champion that it had when the lock was taken, and scratch space."""

    registry: Registry
    champion: Version | None
    confirm: Confirm
    folder: Path
    _banks: dict[int, Path] = field(default_factory=dict)

    @property
    def champion_number(self) -> int | None:
        return self.champion.number if self.champion else None

    def bank(self, version: Version) -> Path:
        """Return the folder of a version's bank, which is downloaded at most once."""
        if (number := version.number) not in self._banks:
            self._banks[number] = self.registry.download(version, self.folder / str(number))
        return self._banks[number]

    def champion_bank(self) -> Path:
        """Return the champion's bank or, if there is no champion, a path that holds none."""
        return self.bank(self.champion) if self.champion else self.folder / "none"

    def log(self, new: NewVersion) -> Version:
        """Write a run and a version whose parent is the champion. No alias moves."""
        return publishing.log_version(self.registry, new, self.champion_number)

    def publish(self, new: NewVersion) -> Version:
        """Log a version, and make it the champion if it passed, or else the challenger."""
        version = self.log(new)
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

    def record_move(self, version: Version, move: Move) -> None:
        """Record with a version what someone decided about it."""
        value = json.dumps(asdict(move), ensure_ascii=False)
        self.registry.set_tag(version, f"{MOVE}{time.time_ns()}", value)


@contextmanager
def begin(registry: Registry) -> Iterator[Transaction]:
    with locked(registry) as confirm, scratch() as folder:
        yield Transaction(registry, registry.find(), confirm, folder)


def register_once(
    registry: Registry, request_id: str, prepare: Callable[[Transaction], NewVersion | None]
) -> Version | None:
    """Take the lock, and publish the version that `prepare` returns, if it returns one.

    A step may be retried although it had finished. Then its version is only returned.
    """
    progress.announce("Registering")
    with begin(registry) as transaction:
        if (earlier := registry.made_by(request_id)) and earlier.aliases:
            return earlier
        if (new := prepare(transaction)) is None:
            return None
        return transaction.publish(replace(new, tags={REQUEST: request_id, **new.tags}))
