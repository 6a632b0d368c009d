"""The form in which decoders hand an image to the networks."""

from collections.abc import Sequence
from typing import Any, Final, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""One upright image, of shape (height, width, 1 or 3)."""


class DisplayRange(NamedTuple):
    """The values that are shown as black and as white, in an image of more than 8 bits."""

    black: float
    white: float


OWN_RANGE: Final = "own"
"""Each image's own values decide its range. This is for tasks that learned only 8-bit images."""
FORMAT_2_RANGE: Final = "format 2"
"""Each image is shown as it was when the tasks of bank format 2 were learned."""
Scaling = DisplayRange | Literal["own", "format 2"]
"""How a task brings images of more than 8 bits to 8."""


def select(images: Sequence[Pixels], indices: Sequence[int]) -> Sequence[Pixels]:
    """Return the images at `indices`, each of which is read only when it is asked for.

    Features often come without their images. Then there are none to select, and none are returned.
    """
    return _Subset(images, indices) if images else ()


class _Subset(Sequence[Pixels]):
    def __init__(self, images: Sequence[Pixels], indices: Sequence[int]) -> None:
        self._images, self._indices = images, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        return self._images[self._indices[index]]
