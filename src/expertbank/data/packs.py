"""Decoded images that are needed a second time, kept out of memory."""

import math
import os
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import IO, Any

import numpy as np

from expertbank.data.decoding.frames import Pixels


class Spool(Sequence[Pixels]):
    def __init__(self, file: IO[bytes], shapes: Iterable[Sequence[int]] = ()) -> None:
        """`shapes` are those of the images that the file holds already."""
        self._file, self.shapes = file, list(shapes)
        self._offsets = [0, *accumulate(map(math.prod, self.shapes))]

    def keep(self, pixels: Pixels) -> None:
        self._file.write(pixels.tobytes())
        self._file.flush()
        self.shapes.append(pixels.shape)
        self._offsets.append(self._offsets[-1] + pixels.size)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, index: Any) -> Any:
        shape = self.shapes[index]
        data = os.pread(self._file.fileno(), math.prod(shape), self._offsets[index])
        return np.frombuffer(data, np.uint8).reshape(shape)
