"""What a source holds, before anything is decoded."""

import math
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from expertbank.data.decoding.frames import Frame
from expertbank.errors import UsageError

SPLITS = ("train", "val", "test")
SPLIT_NAMES = {
    "train": "train", "training": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Interval:
    """Frames include their last; seconds do not, so that one interval can start as another ends."""

    start: float = 0
    end: float = math.inf
    in_seconds: bool = False

    def holds(self, frame: Frame) -> bool:
        if self.in_seconds:
            return frame.time is not None and self.start <= frame.time < self.end
        return self.start <= (frame.index or 0) <= self.end


@dataclass(frozen=True, slots=True)
class Entry:
    """One claim that a file, or part of a video, has a label."""

    row: int
    label: str = ""
    split: str = ""
    patient: str = ""
    interval: Interval = Interval()
    fault: str = ""


@dataclass(frozen=True, slots=True)
class Item:
    """One file, or one image of an array."""

    name: str
    entries: list[Entry]
    frames: Callable[[], Iterator[Frame]]
    named: bool = True
    """The user named it. A file that was only found in a folder may turn out to be no image."""


@dataclass(frozen=True)
class Listing:
    items: Iterable[Item]
    count: int


@dataclass(frozen=True)
class Selection:
    """The part of a source that is wanted."""

    classes: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    """Only the first of these that the source gives, if it gives any."""

    def chooser(self, entries: Collection[Entry]) -> Callable[[Entry], bool]:
        """A test for the wanted ones among all of a source's entries.

        Unlabelled entries and other spellings of a class stay in, for validation to refuse.
        """
        labels = {entry.label for entry in entries} - {""}
        wanted = {tidy(name).casefold(): name for name in self.classes}
        if missing := wanted.keys() - {label.casefold() for label in labels}:
            raise UsageError(
                f"The source has no class {wanted[min(missing)]!r}. "
                f"Its classes: {', '.join(sorted(labels)) or 'none'}."
            )
        given = {entry.split for entry in entries}
        only = next((split for split in self.splits if split in given), None)
        return lambda entry: (
            (not wanted or not entry.label or entry.label.casefold() in wanted)
            and (only in (None, entry.split) or bool(entry.fault))
        )

    def of(self, items: list[Item]) -> Listing:
        is_wanted = self.chooser([entry for item in items for entry in item.entries])
        chosen = [
            Item(item.name, entries, item.frames, item.named)
            for item in items
            if (entries := list(filter(is_wanted, item.entries)))
        ]
        return Listing(chosen, len(chosen))


def tidy(text: str) -> str:
    """Trimmed, and composed: macOS spells the Ö of a folder's name as two characters."""
    return unicodedata.normalize("NFC", printable(text).strip())


def printable(name: str) -> str:
    """A file name with any bytes that are not UTF-8 spelled out."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
