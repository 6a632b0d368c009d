"""Tells from an expert's class statistics whether labelled images include its training images.

A bank keeps no list of its images. But each stored class mean is the mean of the training images,
so a sample that shares many of them has a mean that lies closer to it than chance allows. New
images from the same source miss it by their sampling noise, and those from elsewhere by more.
"""

from collections.abc import Mapping

from scipy.special import chdtr
from torch import Tensor

from expertbank.bank.experts.expert import Sample
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.routing.density import Density
from expertbank.evaluation.mean_noise import MeanNoise

FALSE_ALARM_RATE = 0.001
TUNING_FALSE_ALARM_RATE = 0.01  # A threshold from training images would break its promise.
FEWEST_GROUPS = 4  # A class with fewer patients, videos or images shows too little of its noise.


def overlapping(p_values: Mapping[str, float], rate: float = FALSE_ALARM_RATE) -> list[str]:
    """Return the tasks whose stored class means lie too near a sample's for new images.

    The tasks share the rate of false alarms, or a bank of many batches would always raise one.
    """
    return [task for task, p_value in p_values.items() if p_value * len(p_values) < rate]


def overlap_p_value(
    statistics: ClassStatistics, sample: Sample, groups: Tensor, whitening: Tensor | None = None
) -> float:
    """Return the chance that new images would lie at least this near the stored class means.

    `groups` (N,) numbers each image's patient or video, as those are what is independent. Distances
    are under the statistics' own covariance, unless another's `whitening` (D, D) is at hand.
    """
    if not len(groups):
        return 1.0
    if whitening is None:
        whitening = Density.fit([statistics]).whitening
    ratios, freedoms = [], []
    for target in sample.targets.unique().tolist():
        own = sample.targets == target
        members = groups[own].unique(return_inverse=True)[1]
        if members.max() + 1 >= FEWEST_GROUPS:
            offsets = (sample.features[own] - statistics.means[target]) @ whitening
            ratio, freedom = _against_noise(offsets, members, int(statistics.counts[target]))
            ratios.append(ratio)
            freedoms.append(freedom)
    if not ratios:
        return 1.0
    chi_squared = sum(r * f for r, f in zip(ratios, freedoms, strict=True))
    return float(chdtr(sum(freedoms), chi_squared))


def _against_noise(offsets: Tensor, groups: Tensor, trained: int) -> tuple[float, float]:
    """Return the squared length of the mean offset, over what new images would give on average.

    Also return the degrees of freedom of the scaled χ² distribution that it roughly follows.
    """
    noise, mean = MeanNoise.of(offsets, groups), offsets.mean(dim=0)
    of_training = float(offsets.var(dim=0).sum()) / trained
    freedom = noise.total**2 / max(noise.total_of_square, 1e-300)  # This is Satterthwaite's.
    return float(mean.square().sum()) / (noise.total + of_training), freedom
