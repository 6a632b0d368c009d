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


@dataclass(frozen=True, slots=True)
class Item:
    """One file, or one image of an array."""

    name: str
    annotations: list[Annotation]
    frames: Callable[[], Iterator[Frame]]
    named: bool = True
    """Whether the user named it. A file that was only found in a folder need not be an image."""


@dataclass(frozen=True)
class Listing:
    items: Iterable[Item]
    count: int


@dataclass(frozen=True)
class Selection:
    """The part of a source that is wanted."""

    classes: tuple[str, ...] = ()
    splits: tuple[str, ...] = ()
    """If the source gives any of these splits, only the first of them is wanted."""
    also_read: tuple[str, ...] = ()
    """Classes to take beside `classes`, if the source has them and gives none of `splits`."""

    def chooser(self, annotations: Collection[Annotation]) -> Callable[[Annotation], bool]:
        """Given all of a source's annotations, return a function that tells the wanted ones.

        Unlabelled annotations and other spellings of a class stay in, for validation to refuse.
        """
        labels = {annotation.label for annotation in annotations} - {""}
        wanted = {tidy(name).casefold(): name for name in self.classes}
        if missing := wanted.keys() - {label.casefold() for label in labels}:
            lack = f"The source has no class {wanted[min(missing)]!r}."
            # What looks like the source's classes may be its patients' folders.
            found = ", ".join(sorted(labels)) or "none"
            raise UsageError(f"{lack} Its classes: {found}.", anonymous=lack)
        given = {annotation.split for annotation in annotations}
        only = next((split for split in self.splits if split in given), None)
        taken = {*wanted, *(() if only else map(str.casefold, self.also_read))}
        return lambda annotation: (
            (not wanted or not annotation.label or annotation.label.casefold() in taken)
            and (only in (None, annotation.split) or bool(annotation.fault))
        )

    def of(self, items: list[Item]) -> Listing:
        is_wanted = self.chooser([annotation for item in items for annotation in item.annotations])
        chosen = [
            Item(item.name, annotations, item.frames, item.named)
            for item in items
            if (annotations := list(filter(is_wanted, item.annotations)))
        ]
        return Listing(chosen, len(chosen))


def tidy(text: str) -> str:
    """Trim and compose text, as macOS spells the Ö of a folder's name with two characters."""
    return unicodedata.normalize("NFC", printable(text).strip())


def printable(name: str) -> str:
    """Return a file name in which any bytes that are not UTF-8 are written as escapes."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
