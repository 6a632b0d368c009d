"""What is usual for a task's images: how far they lie from their class, and how they look."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

from expertbank.bank.experts.statistics import ClassStatistics

NOVEL_ABOVE = 0.95
"""One in twenty new images of the learned classes has more novelty than this."""
PRIOR_IMAGES = 10  # A class's usual value is drawn towards the task's, as if by this many images.


class Oddness(NamedTuple):
    """Two log distances from each image to its nearest class.

    The first is over all features. The second is only along the differences between the classes,
    where an unlearned class shows most: it lies between them, or beyond one.
    """

    values: Tensor  # (N, 2)
    nearest: Tensor  # (N,)

    @classmethod
    def of(cls, statistics: ClassStatistics, features: Tensor) -> Self:
        distances, spans = statistics.distances_and_spans(features)
        whole, nearest = distances.min(dim=1)
        span = spans.amin(dim=1) + max(len(statistics.means) - 1, 1)
        return cls(torch.stack([whole.clamp(min=1e-9), span], dim=1).log(), nearest)


@dataclass(frozen=True)
class Usual:
    """Each class's mean of some measures, and their deviations within the classes."""

    means: Sequence[Sequence[float]]
    deviations: Sequence[float]

    @classmethod
    def fit(cls, values: Tensor, classes: Tensor, count: int, prior: float = 0) -> Self:
        """`values` are (N, measures), and `classes` (N,) are indices below `count`."""
        sums = values.new_zeros(count, values.shape[1]).index_add_(0, classes, values)
        sizes = classes.bincount(minlength=count)[:, None]
        means = (sums + prior * values.mean(dim=0)) / (sizes + prior)
        deviations = (values - means[classes]).square().mean(dim=0).sqrt()
        return cls(means.tolist(), deviations.clamp(min=1e-6).tolist())

    def standardised(self, values: Tensor, classes: Tensor) -> Tensor:
        means, deviations = values.new_tensor(self.means), values.new_tensor(self.deviations)
        return (values - means[classes]) / deviations


@dataclass(frozen=True)
class Profile:
    """It comes from cross-validation, so it describes images that the expert has not learned."""

    oddness: Usual
    median: float
    novel_above: float
    """With `median`, two quantiles of the sum of an image's standardised oddness."""
    appearance: Usual | None = None

    @classmethod
    def fit(cls, held_out: Oddness, classes: int, appearance: Usual | None) -> Self:
        usual = Usual.fit(*held_out, classes, PRIOR_IMAGES)
        sums = usual.standardised(*held_out).sum(dim=1)
        median, high = sums.quantile(sums.new_tensor([0.5, NOVEL_ABOVE])).tolist()
        return cls(usual, median, max(high, median + 1e-3), appearance)

    def novelty(self, oddness: Oddness) -> Tensor:
        """Return roughly the share (N,) of the task's own images that are less odd than each."""
        sums = self.oddness.standardised(*oddness).sum(dim=1)
        slope = math.log(NOVEL_ABOVE / (1 - NOVEL_ABOVE)) / (self.novel_above - self.median)
        return (slope * (sums - self.median)).sigmoid()
