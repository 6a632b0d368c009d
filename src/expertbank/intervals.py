"""Intervals whose unit is the patient, and which stay honest for few images or a perfect score.

Every figure is a weighted mean of values between 0 and 1. Its lower bound asks how low that mean
would be if the patients were weighted at random, as in the Bayesian bootstrap, and if one more
patient had come, who scored 0 (Gaffke 2005). A beta distribution with the same mean and variance
takes the place of the random draws. For independent images that are each right or wrong, this is
exactly the Clopper-Pearson bound.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TAIL = 0.025
"""The chance that is left on each side of an interval, which makes it one of 95%."""


@dataclass(frozen=True)
class Measure:
    """A figure with its 95% interval. It has no value if no image bears on it."""

    value: float | None
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Mean:
    """A weighted mean, with what each of G groups adds to it. A group is a patient or a video."""

    value: float
    shares: Array  # (G,): each group's share of the weight
    deviations: Array  # (G,): how far each group pulls the mean
    extra_share: float
    """The weight of the patient who is added for a bound, beside 1 for all the real ones."""
    is_graded: bool = False
    """Whether values are ranks, as for the AUC. The added patient's is then under half the mean."""

    @classmethod
    def of(cls, values: Array, groups: Array, among: Array | None = None) -> Self:
        """Average `values` (N,), or those of the mask `among`. `groups` (N,) are numbers from 0."""
        counted = np.ones(len(values)) if among is None else among
        return cls._weighted(values, groups, counted / max(counted.sum(), 1))

    @classmethod
    def of_ratio(cls, parts: Array, wholes: Array, groups: Array) -> Self:
        """Divide the sum of `parts` (N,) by that of `wholes`. No part is larger than its whole."""
        values = np.divide(parts, wholes, out=np.zeros(len(parts)), where=wholes > 0)
        return cls._weighted(values, groups, wholes / max(wholes.sum(), 1e-12))

    @classmethod
    def balanced(cls, values: Array, groups: Array, classes: Array) -> Self:
        """Average the classes' means. An image whose class (N,) is negative does not count."""
        _, members, counts = np.unique(classes, return_inverse=True, return_counts=True)
        present = np.unique(classes[classes >= 0])
        weights = (classes >= 0) / (max(len(present), 1) * counts[members])
        mean = cls._weighted(values, groups, weights)
        # The added patient may be of the rarest class, where one patient weighs most.
        heaviest = (
            cls.of(values, groups, classes == c).extra_share / len(present) for c in present
        )
        return replace(mean, extra_share=max([mean.extra_share, *heaviest]))

    @classmethod
    def _weighted(cls, values: Array, groups: Array, weights: Array) -> Self:
        # The weights need not add up to exactly 1, but a perfect score must stay exactly 1.
        value = float((weights * values).sum() / weights.sum()) if weights.any() else 0.0
        shares = np.bincount(groups, weights)
        deviations = np.bincount(groups, weights * (values - value))
        return cls(value, shares, deviations, extra_share=float(shares @ shares))

    @property
    def is_empty(self) -> bool:
        return not self.shares.any()

    def measure(self, tail: float = TAIL) -> Measure:
        if self.is_empty:
            return Measure(None, 0.0, 1.0)
        complement = replace(self, value=1 - self.value, deviations=-self.deviations)
        return Measure(self.value, self._lower_bound(tail), 1 - complement._lower_bound(tail))

    def minus(self, other: Self) -> Measure:
        """Return the paired difference, from -1 to 1, between two means over the same images."""
        deviations = (self.deviations - other.deviations) / 2
        half = replace(self, value=(self.value - other.value + 1) / 2, deviations=deviations)
        found = half.measure()
        value = None if self.is_empty else self.value - other.value
        return Measure(value, 2 * found.low - 1, 2 * found.high - 1)

    def pessimistic_beta(self) -> tuple[float, float]:
        """Return the a and b of the mean's beta distribution, once the bad patient is added."""
        extra, spread = (self.value / 4, self.value**2 / 48) if self.is_graded else (0, 0)
        scale = 1 / (1 + self.extra_share)
        mean = scale * (self.value + self.extra_share * extra)
        shares = scale * np.append(self.shares, self.extra_share)
        pulls = scale * np.append(self.deviations, self.extra_share * (extra - self.value))
        deviations = pulls + shares * (self.value - mean)
        variance = (deviations @ deviations + 2 * shares[-1] ** 2 * spread) / (1 + shares @ shares)
        size = max(mean * (1 - mean) / variance - 1, 1)
        return mean * size, (1 - mean) * size

    def _lower_bound(self, tail: float) -> float:
        from scipy.special import betaincinv  # `predict` needs it only for many images.

        if self.value <= 0:
            return 0.0
        return min(float(betaincinv(*self.pessimistic_beta(), tail)), self.value)


def auc(scores: Array, groups: Array, positive: Array, negative: Array) -> Mean:
    """Return the chance that an image of the mask `positive` scores above one of `negative`.

    That is the mean placement of either side among the other. The noise of both sides adds up, as
    in DeLong's method, and by patient, as in Obuchowski's (1997).
    """
    if not (positive.any() and negative.any()):
        return Mean.of(scores, groups, positive & negative)
    above = Mean.of(_share_below(scores, scores[negative]), groups, positive)
    below = Mean.of(1 - _share_below(scores, scores[positive]), groups, negative)
    smaller = max(above, below, key=lambda side: side.extra_share)
    extra_share = float(np.hypot(above.extra_share, below.extra_share))
    deviations = above.deviations + below.deviations
    return Mean(above.value, smaller.shares, deviations, extra_share, is_graded=True)


def _share_below(scores: Array, others: Array) -> Array:
    """Return the share of `others` that lies below each score. A tie counts half."""
    others = np.sort(others)
    ranks = others.searchsorted(scores, "left") + others.searchsorted(scores, "right")
    return ranks / (2 * len(others))
