"""Keeps decoded images on disk, end to end in files called packs, so that memory stays flat."""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from expertbank.pixels import Pixels


class Slot(NamedTuple):
    """Where one image lies in a folder of packs, and its shape."""

    pack: str
    offset: int
    height: int
    width: int
    channels: int


def append(folder: Path, pack: str, pixels: Pixels) -> Slot:
    """Add an image to the end of a pack. Only one thread may write to each pack."""
    with open(f"{folder}/{pack}", "ab") as file:
        offset = file.tell()
        file.write(pixels.tobytes())
    return Slot(pack, offset, *pixels.shape)


class PackedImages(Sequence[Pixels]):
    """Reads each image from its pack when it is asked for."""

    def __init__(self, folder: Path, slots: Iterable[Slot]) -> None:
        self._folder, self._slots = folder, list(slots)

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, index: Any) -> Any:
        pack, offset, *shape = self._slots[index]
        with open(f"{self._folder}/{pack}", "rb", buffering=0) as file:
            data = os.pread(file.fileno(), math.prod(shape), offset)
        return np.frombuffer(data, np.uint8).reshape(shape)
