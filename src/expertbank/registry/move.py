"""A move: a person's decision about a bank, which its history records."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

PROMOTED, FORCED = "promoted", "forced"
JOINED = "{action} as version {number}"
RESTORED = "restored, rolling back version {number}"
RETIRED = "retired {task}"
"""These actions are stored, and are recognised by their words, so the words must not change."""


@dataclass(frozen=True)
class Move:
    """A promotion, a rollback, a retirement, an erasure or a change of the bank's policy."""

    action: str
    reason: str | None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    user: str | None = None
    """Who made it. Release 0.1.0 recorded nobody."""

    @property
    def is_promotion(self) -> bool:
        """Whether it made its version the champion, as that version is."""
        return self.action in (PROMOTED, FORCED)

    @property
    def is_approval(self) -> bool:
        """Whether it promoted its version, or added that version's experts to a later champion."""
        return self.action.startswith((PROMOTED, FORCED))

    def joined_as(self, number: int) -> bool:
        """Tell whether it put its version's experts in use as the version with this number."""
        return self.action in (JOINED.format(action=e, number=number) for e in (PROMOTED, FORCED))

    def rolled_back(self, number: int) -> bool:
        return self.action == RESTORED.format(number=number)
