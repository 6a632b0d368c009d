"""The operating points that `tune` sets. Importing this module does not import torch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from expertbank import percentages


@dataclass(frozen=True)
class Threshold:
    """A domain's rule for flagging one class, or for referring uncertain images to a person."""

    domain: str
    label: str | None
    """The class to flag, or None for referral."""
    value: float
    """A class is flagged from this probability up. An image is referred below this confidence."""
    target: float
    """The sensitivity that is promised, or the accuracy on the images that are not referred."""
    confidence: float
    """The chance that the promise holds on new patients."""
    digest: str
    """The digest of the images on which it was tuned."""
    untested: list[str] = field(default_factory=list)
    """For referral, the domain's classes that those images lacked. The promise leaves them out."""

    @property
    def purpose(self) -> tuple[str, str | None]:
        """A bank has at most one threshold for each purpose."""
        return self.domain, self.label

    @property
    def proviso(self) -> str:
        return f", where no image is of {', '.join(self.untested)}" if self.untested else ""

    def covers(self, other: Self) -> bool:
        """Tell whether this promises at least what the other does."""
        is_as_strict = self.target >= other.target and self.confidence >= other.confidence
        is_as_wide = set(self.untested) <= set(other.untested)
        return self.purpose == other.purpose and is_as_strict and is_as_wide

    def __str__(self) -> str:
        target = percentages.target(self.target)
        if self.label is None:
            return f"referral in {self.domain}, for an accuracy of {target}{self.proviso}"
        return f"the flag for {self.label!r} in {self.domain}, for a sensitivity of {target}"


def missing(before: Iterable[Threshold], after: Iterable[Threshold]) -> list[Threshold]:
    """Return those of `before` whose purpose none of `after` serves."""
    served = {each.purpose for each in after}
    return [each for each in before if each.purpose not in served]
