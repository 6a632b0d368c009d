"""The size at which the trunk sees a domain's images."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from expertbank.errors import UsageError
from expertbank.settings import LARGEST_SIDE

LARGEST_TINY_SIDE = 40
TINY_SIZE = 112
"""Enlarging tiny images any further would cost time, and add no accuracy."""
SAME_SIDE_RATIO, SIMILAR_SIDE_RATIO = 1.25, 2


@dataclass(frozen=True, order=True)
class InputSize:
    side: int
    """The median side of the task's images."""
    size: int
    """The side of the square that the trunk sees. All tasks of a domain have the same."""


def choose(side: int, domains: Iterable[Sequence[InputSize]] = ()) -> InputSize:
    """Return the scale for images about `side` pixels across.

    The side alone decides, unless one of the `domains` that the task may join has such images at
    an unusual size. The task could not be compared with it at any other.
    """
    unusual = [
        scale
        for scales in domains
        if all(each.size != _usual_size(each.side) for each in scales)
        for scale in scales
    ]
    if unusual and _ratio(side, (closest := nearest(side, unusual)).side) <= SAME_SIDE_RATIO:
        return InputSize(side, closest.size)
    return InputSize(side, _usual_size(side))


def require_same(domain: str, scale: InputSize, others: Sequence[InputSize]) -> None:
    """Refuse a task whose features could not be compared with those of its domain's others."""
    if others and others[0].size != scale.size:
        raise UsageError(
            f"The domain {domain} sees its images at {others[0].size} px, so it cannot take a task "
            f"at {scale.size}. Learn that with the setting trunk.size: {others[0].size}.",
            anonymous=True,
        )


def sizes_for(side: int, scales: Sequence[InputSize]) -> set[int]:
    """Return the sizes of the tasks that an image may well belong to, judging by its side."""
    similar = (scale for scale in scales if _ratio(side, scale.side) <= SIMILAR_SIDE_RATIO)
    return {scale.size for scale in (nearest(side, scales), *similar)}


def nearest(side: float, scales: Sequence[InputSize]) -> InputSize:
    return min(scales, key=lambda scale: (_ratio(side, scale.side), scale))


def side_of(height: float, width: float) -> int:
    return round(math.sqrt(height * width))


def _usual_size(side: int) -> int:
    return TINY_SIZE if side <= LARGEST_TINY_SIDE else LARGEST_SIDE


def _ratio(first: float, second: float) -> float:
    return max(first / second, second / first)
