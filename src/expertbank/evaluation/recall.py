"""How often each class is recognised, and how rough that figure is. It imports no torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

Z = 1.96  # This gives 95% intervals.
RECALLS = "recall.json"


@dataclass(frozen=True)
class Recall:
    """The share of a class's images that were given its label, with a 95% interval."""

    task: str
    label: str
    value: float
    low: float
    high: float
    images: int
    groups: int
    """The number of patients or videos that they come from, or of images where none is named."""


def recalls(
    task: str, classes: Sequence[str], targets: Tensor, right: Tensor, groups: Tensor
) -> list[Recall]:
    """Return the recall of each class among `targets` (N,), from a mask of the right answers."""
    found = []
    for target in targets.unique().tolist():
        own = targets == target
        hits, members = right[own].double(), groups[own].unique(return_inverse=True)[1]
        value = float(hits.mean())
        interval = wilson_interval(value, effective_count(hits, members))
        found.append(
            Recall(task, classes[target], value, *interval, len(hits), int(members.max()) + 1)
        )
    return found


def effective_count(hits: Tensor, groups: Tensor) -> float:
    """Return how many independent images would make the mean of `hits` (N,) as certain as it is.

    One patient's images tend to be right or wrong together. So the count lies between that of the
    groups and that of the images, and is the former if nothing shows how alike they are.
    """
    count, rate = int(groups.max()) + 1, hits.mean()
    deviations = groups.bincount(hits - rate) / len(hits)
    variance = float(deviations.square().sum()) * count / max(count - 1, 1)
    if variance < 1e-12:
        return count
    return min(max(float(rate * (1 - rate)) / variance, count), len(hits))


def wilson_interval(rate: float, count: float) -> tuple[float, float]:
    pull = Z**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    reach = Z * (rate * (1 - rate) / count + pull / (4 * count)) ** 0.5 / (1 + pull)
    return max(centre - reach, 0), min(centre + reach, 1)
