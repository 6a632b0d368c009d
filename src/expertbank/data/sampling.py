"""Decodes each file of a task once, into rows of the task's table and a pack of pixels."""

import hashlib
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from expertbank.data.decoding.frames import Frame, NotAnImageError, Pixels, UnreadableError
from expertbank.data.sources.listing import Entry, Interval, Item

TIME_SLACK = 1e-3  # Containers round their timestamps.


class Row(NamedTuple):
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


@dataclass(frozen=True)
class Sampler:
    """Each thread or process that calls it writes to a pack of its own in `folder`."""

    folder: Path
    frames_per_second: float

    def __call__(self, item: Item) -> tuple[str, list[Row]]:
        """The item's name and rows. A README or the like has none."""
        try:
            return item.name, list(self._rows(item))
        except UnreadableError as error:
            if isinstance(error, NotAnImageError) and not item.named:
                return item.name, []
            return item.name, [_fault(item, e, e.fault or str(error)) for e in item.entries]

    def _rows(self, item: Item) -> Iterator[Row]:
        faults = {entry.row: entry.fault for entry in item.entries if entry.fault}
        sound = [entry for entry in item.entries if not entry.fault]
        due: dict[int, float] = {}  # Entry's row -> the time of its next sample
        before = last = None
        for frame in item.frames():
            before, last = last, frame
            holding = [entry for entry in sound if entry.interval.holds(frame)]
            if frame.index is not None and len(holding) > 1:
                for entry, other in zip(holding, holding[1:] + holding[:1], strict=True):
                    faults.setdefault(entry.row, f"overlaps row {other.row} at frame {frame.index}")
            for entry in holding:
                time = frame.time
                if time is None or time + TIME_SLACK >= due.get(entry.row, 0):
                    due[entry.row] = (time or 0) + 1 / self.frames_per_second
                    yield self._store(item, entry, frame)
        assert last, "Readers yield a frame or raise."
        for entry in item.entries:
            fault = faults.get(entry.row) or _range_fault(entry.interval, before or last, last)
            if fault or entry.row not in due:
                yield _fault(item, entry, fault or "has an interval that holds no frame")

    def _store(self, item: Item, entry: Entry, frame: Frame) -> Row:
        pixels = frame.pixels()
        data = pixels.tobytes()
        fingerprint = hashlib.sha256(repr(pixels.shape).encode() + data).hexdigest()[:32]
        pack = f"pixels-{threading.get_native_id()}.bin"
        with open(f"{self.folder}/{pack}", "ab") as file:
            offset = file.tell()
            file.write(data)
        height, width, channels = pixels.shape
        return Row(
            entry.row, item.name, entry.label, entry.split, entry.patient or frame.patient, "",
            -1 if frame.index is None else frame.index,
            fingerprint, pack, offset, height, width, channels, *_appearance(pixels),
        )  # fmt: skip


def _appearance(pixels: Pixels) -> tuple[float, float, float]:
    """Mean level, mean red less mean blue, and the deviation of the most varied channel."""
    values = pixels.reshape(-1, pixels.shape[2]).T.astype(np.float64, order="C")
    means = (values.sum(axis=1) / values.shape[1]).tolist()
    squares = (np.einsum("ij,ij->i", values, values) / values.shape[1]).tolist()
    variance = max(square - mean**2 for square, mean in zip(squares, means, strict=True))
    return sum(means) / len(means), means[0] - means[-1], math.sqrt(max(variance, 0))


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


def _fault(item: Item, entry: Entry, fault: str) -> Row:
    return Row(entry.row, item.name, entry.label, entry.split, entry.patient, fault)
