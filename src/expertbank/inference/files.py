"""Turns files into batches of images with their features, in order and in bounded memory."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched
from typing import NamedTuple, NoReturn, Self

from torch import Tensor

from expertbank.bank import scalings
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import BATCH
from expertbank.data.decoding.depth import Display
from expertbank.data.decoding.faults import NotAnImageError, UnreadableError
from expertbank.data.decoding.frames import Frame, with_pixels
from expertbank.data.findings import Case, Finding
from expertbank.data.layouts.listing import Item
from expertbank.errors import DataError, UsageError
from expertbank.parallel import map_ahead
from expertbank.pixels import Pixels


@dataclass(frozen=True, slots=True, eq=False)
class Input:
    """One file, and the name by which the caller knows it."""

    name: str
    item: Item
    continuum: Hashable | None = None


class Origin(NamedTuple):
    """Where an image came from."""

    file: Input
    frame: int | None
    time: float | None
    dicom_patient: str


class EmbeddedImages(NamedTuple):
    origins: Sequence[Origin]
    pixels: Sequence[Pixels]
    features: Tensor  # (N, D)

    def at(self, rows: Sequence[int]) -> Self:
        origins, pixels = [self.origins[row] for row in rows], [self.pixels[row] for row in rows]
        return type(self)(origins, pixels, self.features[list(rows)])


@dataclass
class Skipped:
    """The files that gave no images, by name. It fills up as they are read."""

    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each of these could not be read. A video may be here after it has given some frames."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """What each file is that was only found in a folder, and is not a scan."""
    files: list[Input] = field(default_factory=list, repr=False)
    """The unreadable files themselves."""

    def refuse(self, title: str = "No file could be read") -> NoReturn:
        faults = [Case(f"{name} {reason}") for name, reason in self.unreadable.items()]
        raise DataError("\n".join(Finding(title, True, faults).lines()))


def display_of(bank: Bank) -> Display:
    """Return what shows images of more than 8 bits as the bank's tasks learned to see them."""
    return Display(scalings.of_bank(bank), partial(scalings.nearest, bank))


def embedded(
    bank: Bank, inputs: Iterable[Input], skipped: Skipped, most_images: int | None = None
) -> Iterator[EmbeddedImages]:
    """Yield every image and frame. Files are decoded on all cores while the caller works."""
    for batch in batched(_decode(inputs, display_of(bank), skipped, most_images), BATCH):
        origins, pixels = zip(*batch, strict=True)
        yield EmbeddedImages(origins, pixels, bank.embed(pixels))


def _decode(
    inputs: Iterable[Input], display: Display, skipped: Skipped, most: int | None
) -> Iterator[tuple[Origin, Pixels]]:
    count = 0
    for file, opened in map_ahead(partial(_open, display), inputs, batch=8):
        try:
            if isinstance(opened, UnreadableError):
                raise opened
            for frame, pixels in [opened] if opened else with_pixels(file.item.frames(), display):
                if count == most:
                    raise UsageError(f"A request may hold {most:,} images or frames.")
                yield Origin(file, frame.index, frame.time, frame.patient), pixels
                count += 1
        except UnreadableError as error:
            if isinstance(error, NotAnImageError) and not file.item.named:
                skipped.passed_over[file.name] = error.kind
            else:
                skipped.unreadable[file.name] = str(error)
                skipped.files.append(file)


def _open(
    display: Display, file: Input
) -> tuple[Input, tuple[Frame, Pixels] | UnreadableError | None]:
    """Decode a still image. A video gives None: it is too large to hold, so it is read later."""
    try:
        if (first := next(file.item.frames())).index is not None:
            return file, None
        pixels = first.pixels(display)
    except UnreadableError as error:
        return file, error
    return file, (replace(first, picture=pixels.view), pixels)  # This lets go of the full size.
