"""Tells a new class that is hard to distinguish from an old one under another name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from expertbank.bank.domains.committee import Committee
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.routing.density import Density
from expertbank.evaluation.mean_noise import STANDARD_ERRORS, MeanNoise

DRAWN_NOISE_DOUBT = 0.25
"""Drawn features spread as the views did, so their noise is uncertain by this share."""


@dataclass(frozen=True)
class Separation:
    """The squared distance between two classes' true means, in within-class deviations."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class NearestClass:
    """A class of a new task, and the nearest old class of another name."""

    label: str
    other: str
    separation: Separation
    from_namesake: Separation | None
    """Its separation from the old class of its own name, if there is one."""


class OldClasses:
    """The classes that a domain has apart from a new expert's, under their pooled covariance."""

    def __init__(self, committees: Sequence[Committee]) -> None:
        self._names = [name for committee in committees for name in committee.classes]
        self._counts = torch.cat([committee.statistics.counts for committee in committees])
        self.density = Density.fit([committee.statistics for committee in committees])

    def nearest(
        self, expert: Expert, sample: Sample, groups: Tensor, *, drawn: bool
    ) -> Iterator[NearestClass]:
        """Compare each of the expert's classes, as `sample` shows it, with the old ones."""
        for target in sample.targets.unique().tolist():
            label, rows = expert.task.classes[target], sample.targets == target
            counts = self._counts.double()
            if drawn:  # The mean around which they were drawn adds noise of its own.
                counts = 1 / (1 / counts + 1 / expert.statistics.counts[target])
            whitened = sample.features[rows] @ self.density.whitening
            apart = separations(whitened, groups[rows], self.density.centres, counts, drawn=drawn)
            pairs = sorted(zip(apart, self._names, strict=True), key=lambda pair: pair[0].low)
            if nearest := next((pair for pair in pairs if pair[1] != label), None):
                namesake = next((separation for separation, name in pairs if name == label), None)
                yield NearestClass(label, nearest[1], nearest[0], namesake)


def separations(
    whitened: Tensor, groups: Tensor, centres: Tensor, counts: Tensor, *, drawn: bool = False
) -> list[Separation]:
    """Compare (N, D) features with (C, D) means, each of which comes from `counts` (C,) images.

    Two samples of one class have means that differ by chance. That much is taken off, so a class
    under another name gives about 0.
    """
    noise, gaps = MeanNoise.of(whitened, groups), whitened.mean(dim=0) - centres
    both = 1 + len(whitened) / counts.double()  # The two means' noise, in units of the sample's.
    values = gaps.double().square().sum(dim=1) - both * noise.total
    if_equal = 2 * both**2 * noise.total_of_square
    variances = if_equal.maximum(4 * both * noise.along(gaps) - if_equal).clamp(min=0)
    if drawn:
        variances += (DRAWN_NOISE_DOUBT * (both - 1) * noise.total) ** 2
    margins = STANDARD_ERRORS * variances.sqrt()
    return [
        Separation(v, v - m, v + m) for v, m in zip(values.tolist(), margins.tolist(), strict=True)
    ]
