"""Figures of a classifier's skill and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from torch import Tensor

from expertbank.bank.class_balance import even_shares

CALIBRATION_BINS = 15


@dataclass(frozen=True)
class Bin:
    confidence: float
    accuracy: float
    images: int


def mean(values: Tensor) -> float:
    """Return the mean of numbers, or the share of a mask that is true."""
    return float(values.double().mean())


def balanced_mean(values: Tensor, classes: Tensor) -> float:
    """Return the mean of (N,) values, in which the images' `classes` (N,) count equally."""
    return float(values.double() @ even_shares(classes))


def balanced_kappa(predicted: Tensor, truth: Tensor) -> float:
    """Return Cohen's κ as if classes were even: the mean recall, corrected for guessing."""
    chance = 1 / len(truth.unique())
    return (balanced_mean(predicted == truth, truth) - chance) / (1 - chance)


def reliability(confidence: Tensor, right: Tensor) -> list[Bin]:
    """Return confidence against accuracy, in those bins of equal width that are not empty."""
    index = (confidence * CALIBRATION_BINS).long().clamp(max=CALIBRATION_BINS - 1)
    masks = (index == used for used in index.unique())
    return [Bin(mean(confidence[mask]), mean(right[mask]), int(mask.sum())) for mask in masks]


def expected_calibration_error(bins: Sequence[Bin]) -> float:
    gaps = [abs(each.confidence - each.accuracy) for each in bins]
    return fmean(gaps, weights=[each.images for each in bins])
