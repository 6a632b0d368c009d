"""Decodes each file of a task once, into rows of the task's table and a pack of pixels."""

import hashlib
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from expertbank.data import near_duplicates, packs
from expertbank.data.decoding.depth import DeepImage, Display
from expertbank.data.decoding.faults import DerivedObjectError, NotAnImageError, UnreadableError
from expertbank.data.decoding.frames import Frame
from expertbank.data.layouts.listing import Annotation, Interval, Item
from expertbank.pixels import Pixels

TIME_SLACK = 1e-3  # Containers round their timestamps.
MASK_LEVELS = 4


class ImageRecord(NamedTuple):
    """One still image, one sampled frame, or one fault."""

    row: int
    file: str
    label: str
    given_split: str
    patient: str
    fault: str = ""
    frame: int = -1
    fingerprint: str = ""
    pack: str = ""
    offset: int = 0
    height: int = 0
    width: int = 0
    channels: int = 0
    brightness: float = math.nan
    redness: float = math.nan
    contrast: float = math.nan
    flatness: float = math.nan
    black: float = math.nan
    white: float = math.nan
    """With `black`, the image's own display range, if it has more than 8 bits."""
    case: str = ""
    attributes: str = ""
    dicom_patient: str = ""
    study: str = ""
    thumbnail: bytes = b""

    @property
    def is_deep(self) -> bool:
        return not math.isnan(self.white)


@dataclass(frozen=True)
class Sampler:
    """Decodes items, and samples videos. Each thread or process writes its own pack in `folder`."""

    folder: Path
    frames_per_second: float
    display: Display = Display()

    def __call__(self, item: Item) -> tuple[str, list[ImageRecord] | str]:
        """Return the item's name, and its records or else the kind of file that it is."""
        try:
            return item.name, list(self._rows(item))
        except UnreadableError as error:
            if isinstance(error, DerivedObjectError if item.named else NotAnImageError):
                return item.name, error.kind
            return item.name, [_fault(item, e, e.fault or str(error)) for e in item.annotations]

    def _rows(self, item: Item) -> Iterator[ImageRecord]:
        faults = {
            annotation.row: annotation.fault for annotation in item.annotations if annotation.fault
        }
        sound = [annotation for annotation in item.annotations if not annotation.fault]
        due: dict[int, float] = {}  # The time of each annotation's next sample, by its row
        before = last = None
        for frame in item.frames():
            before, last = last, frame
            holding = [annotation for annotation in sound if annotation.interval.holds(frame)]
            if frame.index is not None and len(holding) > 1:
                for annotation, other in zip(holding, holding[1:] + holding[:1], strict=True):
                    faults.setdefault(
                        annotation.row, f"overlaps row {other.row} at frame {frame.index}"
                    )
            for annotation in holding:
                time = frame.time
                if time is None or time + TIME_SLACK >= due.get(annotation.row, 0):
                    due[annotation.row] = (time or 0) + 1 / self.frames_per_second
                    yield self._store(item, annotation, frame)
        assert last, "Readers yield a frame or raise."
        for annotation in item.annotations:
            fault = faults.get(annotation.row) or _range_fault(
                annotation.interval, before or last, last
            )
            if fault or annotation.row not in due:
                yield _fault(item, annotation, fault or "has an interval that holds no frame")

    def _store(self, item: Item, annotation: Annotation, frame: Frame) -> ImageRecord:
        pixels = self.display.show(picture := frame.picture())
        own_range = picture.own_range if isinstance(picture, DeepImage) else (math.nan, math.nan)
        fingerprint = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        slot = packs.append(self.folder, f"pixels-{threading.get_native_id()}.bin", pixels)
        index = -1 if frame.index is None else frame.index
        return ImageRecord(
            annotation.row, item.name, annotation.label, annotation.split, annotation.patient, "",
            index, fingerprint[:32], *slot, *_appearance(pixels), _flatness(pixels), *own_range,
            annotation.case, annotation.attributes, frame.patient, frame.study,
            near_duplicates.thumbnail(pixels) if index < 0 else b"",
        )  # fmt: skip


def _appearance(pixels: Pixels) -> tuple[float, float, float]:
    """Return brightness, redness (mean red minus mean blue) and the largest channel deviation."""
    values = pixels.reshape(-1, pixels.shape[2]).T.astype(np.float64, order="C")
    means = (values.sum(axis=1) / values.shape[1]).tolist()
    squares = (np.einsum("ij,ij->i", values, values) / values.shape[1]).tolist()
    variance = max(square - mean**2 for square, mean in zip(squares, means, strict=True))
    return sum(means) / len(means), means[0] - means[-1], math.sqrt(max(variance, 0))


def _flatness(pixels: Pixels) -> float:
    """Return the share of the pixels that have one of the commonest few levels, as a mask's do.

    A scan may be nearly all background, so it is 0 unless most of the other pixels have them too.
    """
    counts = np.sort(np.bincount(pixels[::2, ::2, 0].ravel()))
    total, common, background = counts.sum(), counts[-MASK_LEVELS:].sum(), counts[-1]
    return float(common / total) if 2 * (common - background) >= total - background else 0.0


def _range_fault(interval: Interval, before: Frame, last: Frame) -> str:
    bound = interval.start if math.isinf(interval.end) else interval.end
    if not interval.in_seconds:
        final = last.index or 0
        return f"has an interval past its last frame, {final}" if bound > final else ""
    if last.time is None or before.time is None:
        return "has an interval in seconds, and no frame times: give first_frame and last_frame"
    duration = 2 * last.time - before.time
    # People round a video's length up to whole seconds.
    too_long = bound > math.ceil(duration - TIME_SLACK)
    return f"has an interval past its end, at {duration:.2f} s" if too_long else ""


def _fault(item: Item, annotation: Annotation, fault: str) -> ImageRecord:
    return ImageRecord(
        annotation.row, item.name, annotation.label, annotation.split, annotation.patient, fault
    )
