"""The size at which the trunk sees a task's images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from expertbank.settings import LARGEST_SIDE

ENLARGEMENT = 4
SMALLEST_SIZE = 32
SEPARATE_SIZE_RATIO = 4
"""Tasks share a size unless their sides differ by this factor, as thumbnails and scans do."""


@dataclass(frozen=True, order=True)
class Scale:
    side: int
    """The median side of the task's images."""
    size: int
    """The side of the square that the trunk sees."""


def choose(side: int, existing: Sequence[Scale]) -> Scale:
    """Return the scale for a new task whose images are about `side` pixels across."""
    if existing and _ratio(side, (closest := nearest(side, existing)).side) < SEPARATE_SIZE_RATIO:
        return Scale(side, closest.size)
    return Scale(side, min(max(ENLARGEMENT * side, SMALLEST_SIZE), LARGEST_SIDE))


def sizes_for(side: int, scales: Sequence[Scale]) -> set[int]:
    """Return the sizes of the tasks that an image may well belong to, judging by its side."""
    similar = (scale for scale in scales if _ratio(side, scale.side) <= SEPARATE_SIZE_RATIO / 2)
    return {scale.size for scale in (nearest(side, scales), *similar)}


def nearest(side: float, scales: Sequence[Scale]) -> Scale:
    return min(scales, key=lambda scale: (_ratio(side, scale.side), scale))


def side_of(height: float, width: float) -> int:
    return round(math.sqrt(height * width))


def _ratio(first: float, second: float) -> float:
    return max(first / second, second / first)
