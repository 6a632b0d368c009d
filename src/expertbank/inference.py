"""From files to predictions. The command line, Python and the served model all use this.

Files are decoded on all cores while the bank predicts. Each batch of images goes one of three
ways: single images are predicted at once, a video's frames go through its smoother, and the images
of a continuum wait until all files have been read.
"""

import tempfile
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import batched, groupby
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import torch

from expertbank.bank import scalings
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import BATCH, Prediction, predict
from expertbank.data import packs
from expertbank.data.decoding.depth import Display
from expertbank.data.decoding.faults import NotAnImageError, UnreadableError
from expertbank.data.decoding.frames import Frame, with_pixels
from expertbank.data.layouts.listing import Item
from expertbank.errors import UsageError
from expertbank.parallel import map_ahead
from expertbank.pixels import Pixels
from expertbank.settings import ROUTERS, Router
from expertbank.video.predictor import VideoPredictor

OPEN_FILES = Path("/dev/fd")
"""The folder in which a file without a name can be opened again, by its descriptor."""


@dataclass(frozen=True, slots=True)
class Input[K: Hashable]:
    """One file, and the key by which the caller knows it."""

    key: K
    item: Item
    continuum: Hashable | None = None


class Origin(NamedTuple):
    """Where an image came from."""

    position: int
    key: Hashable
    continuum: Hashable | None
    frame: int | None
    time: float | None


class _Image(NamedTuple):
    origin: Origin
    pixels: Pixels


@dataclass
class FileResults[K: Hashable]:
    predictions: list[tuple[Origin, Prediction]] = field(default_factory=list)
    unreadable: dict[K, str] = field(default_factory=dict)
    """Why each of these files could not be read. A video that broke off gets no predictions."""
    passed_over: dict[K, str] = field(default_factory=dict)
    """What each file is that was only found in a folder, and is not a scan."""
    mixed: list[Hashable] = field(default_factory=list)
    """The continua that seem to hold several tasks."""


def restrict(bank: Bank, router: Router, task: str | None, domain: str | None) -> Bank:
    """Check a caller's options, and return the part of the bank that they ask for."""
    if router not in ROUTERS:
        raise UsageError(f"The router {router!r} is none of {', '.join(ROUTERS)}.")
    bank = bank.of_domain(domain) if domain else bank
    return bank.of_task(task) if task else bank


def display_of(bank: Bank) -> Display:
    """Return what shows images of more than 8 bits as the bank's tasks learned to see them."""
    return Display(scalings.of_bank(bank), partial(scalings.least_novel, bank))


def predict_files[K: Hashable](
    bank: Bank,
    inputs: Iterable[Input[K]],
    router: Router = "blend",
    *,
    per_frame: bool = False,
    most_images: int | None = None,
) -> FileResults[K]:
    """Predict every image and every frame, in the order of the inputs."""
    smooths = not per_frame and any(expert.smoother for expert in bank.experts)
    video = VideoPredictor(bank, router)
    results: FileResults[K] = FileResults()
    found: dict[Origin, Prediction] = {}

    with _WaitingImages(bank) as waiting:
        for batch in batched(_decode(inputs, display_of(bank), results, most_images), BATCH):
            frames = [each for each in batch if smooths and each.origin.frame is not None]
            found.update(_predict_videos(video, frames))
            rest = [each for each in batch if each.origin not in found]
            alone = [each for each in rest if each.origin.continuum is None]
            found.update(_predict_alone(bank, alone, router))
            waiting.add([each for each in rest if each.origin.continuum is not None])
        together, results.mixed = waiting.predict(router, leave_out=results.unreadable)
        found.update(together)

    in_order = (origin for origin in sorted(found) if origin.key not in results.unreadable)
    results.predictions = [(origin, found[origin]) for origin in in_order]
    return results


def _predict_alone(
    bank: Bank, images: Sequence[_Image], router: Router
) -> Iterable[tuple[Origin, Prediction]]:
    if not images:
        return ()
    origins, pixels = zip(*images, strict=True)
    return zip(origins, predict(bank, pixels, router=router).by_image(bank), strict=True)


def _predict_videos(
    video: VideoPredictor, frames: Sequence[_Image]
) -> Iterator[tuple[Origin, Prediction]]:
    """Predict frames that may continue the previous batch's last video, and may start others.

    A frame that was not smoothed is left for its continuum, if it has one.
    """
    for _, run in groupby(frames, lambda each: each.origin.position - (each.origin.frame or 0)):
        origins, pixels = zip(*run, strict=True)
        if origins[0].frame == 0:
            video.reset()
        for origin, frame in zip(origins, video.predict(pixels), strict=True):
            if frame.is_smoothed or origin.continuum is None:
                yield origin, frame.prediction


class _WaitingImages(ExitStack):
    """Keeps the features of the images that wait for their continuum, on disk.

    Their pixels are kept too if the bank has backbones, which read pixels. Neither file has a name,
    so both vanish with the process, however it ends.
    """

    def __init__(self, bank: Bank) -> None:
        super().__init__()
        self._bank = bank
        self._origins: list[Origin] = []
        self._slots: list[packs.Slot] = []

    def add(self, images: Sequence[_Image]) -> None:
        if not images:
            return
        origins, pixels = zip(*images, strict=True)
        self._origins += origins
        self._bank.embed(pixels).numpy().tofile(self._features)
        if self._bank.has_backbones:
            self._slots += [packs.append(OPEN_FILES, self._pack, each) for each in pixels]

    def predict(
        self, router: Router, leave_out: Container[Hashable]
    ) -> tuple[Iterable[tuple[Origin, Prediction]], list[Hashable]]:
        """Return the images' predictions, and the continua that seem to mix tasks."""
        if not self._origins:
            return (), []
        stored = np.memmap(self._features, np.float32, "c").reshape(len(self._origins), -1)
        names = [None if each.key in leave_out else each.continuum for each in self._origins]
        images = packs.PackedImages(OPEN_FILES, self._slots)
        batch = predict(
            self._bank, images, features=torch.from_numpy(stored), continua=names, router=router
        )
        predictions = zip(self._origins, batch.by_image(self._bank), strict=True)
        return predictions, batch.mixed_continua(names)

    @cached_property
    def _features(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile())

    @cached_property
    def _pack(self) -> str:
        return str(self.enter_context(tempfile.TemporaryFile()).fileno())


def _decode[K: Hashable](
    inputs: Iterable[Input[K]], display: Display, results: FileResults[K], most: int | None
) -> Iterator[_Image]:
    """Yield every image and frame in order. Files that fail are noted in `results`."""
    position = 0
    for source, opened in map_ahead(partial(_open, display), inputs, batch=8):
        try:
            for frame, pixels in _frames(source.item, opened, display):
                if position == most:
                    raise UsageError(f"A request may hold {most:,} images or frames.")
                origin = Origin(position, source.key, source.continuum, frame.index, frame.time)
                yield _Image(origin, pixels)
                position += 1
        except UnreadableError as error:
            if isinstance(error, NotAnImageError) and not source.item.named:
                results.passed_over[source.key] = error.kind
            else:
                results.unreadable[source.key] = str(error)


def _open[K: Hashable](
    display: Display, source: Input[K]
) -> tuple[Input[K], Pixels | UnreadableError | None]:
    """Decode a still image. A video gives None: it is too large to hold, so it is read later."""
    try:
        first = next(source.item.frames())
    except UnreadableError as error:
        return source, error
    return source, first.pixels(display) if first.index is None else None


def _frames(
    item: Item, opened: Pixels | UnreadableError | None, display: Display
) -> Iterable[tuple[Frame, Pixels]]:
    if isinstance(opened, UnreadableError):
        raise opened
    if opened is not None:
        return [(Frame.of(opened), opened)]
    return with_pixels(item.frames(), display)
