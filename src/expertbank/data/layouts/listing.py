"""What a source holds, before anything is decoded."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from expertbank import spelling
from expertbank.data.decoding.faults import UnreadableError
from expertbank.data.decoding.frames import Frame
from expertbank.data.findings import LEFT_OUT, PASSED_OVER
from expertbank.errors import UsageError

SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Interval:
    """Part of a video. An interval of frames includes its end, and one of seconds does not."""

    start: float = 0
    end: float = math.inf
    in_seconds: bool = False

    def holds(self, frame: Frame) -> bool:
        if self.in_seconds:
            return frame.time is not None and self.start <= frame.time < self.end
        return self.start <= (frame.index or 0) <= self.end


@dataclass(frozen=True, slots=True)
class Annotation:
    """The label that a source gives to a file, or to part of a video."""

    row: int
    label: str = ""
    split: str = ""
    patient: str = ""
    interval: Interval = Interval()
    fault: str = ""
    case: str = ""
    """Something less than a patient whose images belong together: a lesion, a study, a folder."""
    attributes: str = ""
    """The row's other cells, as a JSON object."""


@dataclass(frozen=True, slots=True)
class Item:
    """One file, or one image of an array."""

    name: str
    annotations: list[Annotation]
    frames: Callable[[], Iterator[Frame]]
    named: bool = True
    """Whether the user named it. A file that was only found in a folder need not be an image."""


def refuse(reason: str) -> Iterator[Frame]:
    """Stand in for the frames of a file that must not be read."""
    raise UnreadableError(reason)


@dataclass
class Account:
    """How a source was read. Each of its files is an item, or else is passed over here."""

    notes: list[str] = field(default_factory=list)
    """Whole sentences, which name no image, folder or patient, and so are fit for logs."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """What each of these files is, in the plural."""
    columns: list[str] = field(default_factory=list)
    """The columns that a spreadsheet of predictions copies from the table."""

    def pass_over(self, names: Iterable[str], kind: str) -> None:
        self.passed_over |= dict.fromkeys(map(spelling.printable, names), kind)

    def passed_over_notes(self) -> list[str]:
        counts = Counter(self.passed_over.values())
        return [f"{PASSED_OVER}, as they are {kind}: {n:,}." for kind, n in counts.items()]


@dataclass(frozen=True)
class Listing:
    items: Iterable[Item]
    count: int
    account: Account = field(default_factory=Account)

    @classmethod
    def of(cls, items: list[Item], account: Account) -> Self:
        return cls(items, len(items), account)


@dataclass(frozen=True)
class Selection:
    """The part of a source that is wanted."""

    classes: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    """If the source gives any of these splits, only the first of them is wanted."""
    also_read: tuple[str, ...] = ()
    """Classes to take beside `classes`, if the source has them and gives none of `splits`."""

    def chooser(
        self, annotations: Collection[Annotation], account: Account
    ) -> Callable[[Annotation], bool]:
        """Given all of a source's annotations, return a function that tells the wanted ones.

        Unlabelled annotations stay in, for validation to refuse.
        """
        keys = {label: spelling.key(label) for label in {e.label for e in annotations} - {""}}
        wanted = {spelling.key(name): name for name in self.classes}
        if missing := wanted.keys() - set(keys.values()):
            lack = f"The source has no class {wanted[min(missing)]!r}."
            # What looks like the source's classes may be its patients' folders.
            found = ", ".join(sorted(keys)) or "none"
            raise UsageError(f"{lack} Its classes: {found}.", anonymous=lack)
        given = {annotation.split for annotation in annotations}
        only = next((split for split in self.splits if split in given), None)
        taken = {*wanted, *(() if only else map(spelling.key, self.also_read))}
        others = {label for label, key in keys.items() if wanted and key not in taken}
        if left := sum(annotation.label in others for annotation in annotations):
            account.notes.append(f"{LEFT_OUT}, as their classes were not asked for: {left:,}.")
        return lambda annotation: (
            annotation.label not in others
            and (only in (None, annotation.split) or bool(annotation.fault))
        )

    def of(self, items: list[Item], account: Account) -> Listing:
        is_wanted = self.chooser([each for item in items for each in item.annotations], account)
        chosen = [
            replace(item, annotations=annotations)
            for item in items
            if (annotations := list(filter(is_wanted, item.annotations)))
        ]
        return Listing.of(chosen, account)
