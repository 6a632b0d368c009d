"""The frames that a smoother takes, and the labels that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from expertbank.pixels import Pixels, select

Probabilities = NDArray[np.float64]
Labels = NDArray[np.int64]
"""Indices into the expert's classes, one for each frame."""
UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Frames:
    """Consecutive frames of one video."""

    main: Probabilities  # (T, C): from the main model, which is the task's expert
    features: Tensor  # (T, D): from the trunk
    images: Sequence[Pixels] = ()
    """Only an auxiliary network needs them."""

    def __len__(self) -> int:
        return len(self.main)

    def between(self, start: int, stop: int) -> Self:
        images = select(self.images, range(len(self))[start:stop])
        return type(self)(self.main[start:stop], self.features[start:stop], images)


class Smoother(Protocol):
    """Labels frames causally: no label depends on a later frame, or on how frames are batched."""

    def label(self, frames: Frames) -> Labels:
        """Label the next frames of the video."""

    def reset(self) -> None:
        """Forget the earlier frames, before another video starts."""
