"""Finds the loosest threshold whose promise will hold on new patients.

The promise is about what a later audit would count, on as many new patients as were tuned on. Both
samples are noisy, so the bound is a prediction bound. That is stricter than a confidence bound,
which covers only the rate in the long run.

The search walks from the safest threshold to looser ones, and stops at the first that would break
the promise. So a lucky one further on is never chosen.
"""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from scipy.stats import betabinom

from expertbank.errors import DataError
from expertbank.evaluation.clinical.answers import Answers
from expertbank.intervals import Array, Mean
from expertbank.percentages import percent, target

CANDIDATES, STARTS = 400, 20
LARGEST_AUDIT = 5000  # A larger one would move the bound little, and cost time.
ALWAYS_FLAGGED = 0.5
"""An image that is more likely than not of a tuned class is flagged, whatever the target."""
SLACK = 1 - 1e-5
"""A threshold lies just under an image's score, whose last digits depend on the batch."""


@dataclass(frozen=True)
class Promise:
    target: float
    confidence: float

    def assured(self, mean: Mean) -> float:
        """Return the share that an audit on as many new patients will reach, with `confidence`."""
        if mean.value <= 0:
            return 0.0
        a, b = mean.pessimistic_beta()
        size = min(max(round(a + b - 1), 1), LARGEST_AUDIT)
        chances = betabinom.pmf(np.arange(size + 1), size, a, b).cumsum()
        return int((chances <= 1 - self.confidence).sum()) / size

    def fewest_patients(self, over: int = 0) -> int | None:
        """Return the next number of patients for which a perfect score is enough, if any is."""
        # With no miss in the first sample, the second has m or more with this chance.
        for size in range(over + 1, LARGEST_AUDIT + 1):
            steps = np.arange(int(size * (1 - self.target) + 1e-9) + 1)
            if np.prod((size - steps) / (2 * size - steps)) <= 1 - self.confidence:
                return size
        return None

    def __str__(self) -> str:
        return f"{target(self.target)}, with {target(self.confidence)} confidence"


def for_sensitivity(answers: Answers, label: int, promise: Promise) -> float:
    """Return the probability from which to flag a class."""
    own, name = answers[answers.truth == label], answers.labels[label].name
    scores, wish = own.probabilities[:, label], f"a sensitivity of {promise}, for {name!r}"
    _require_enough(own, promise, wish)

    def assured(threshold: float) -> float:
        return promise.assured(Mean.of(scores >= threshold, own.groups))

    # An image that went to another domain has no probability here, and so is always missed.
    candidates = _candidates(scores[scores > 0])
    if holding := list(takewhile(lambda each: assured(each) >= promise.target, candidates)):
        return min(holding[-1], ALWAYS_FLAGGED)
    raise DataError(
        f"No threshold gives {wish}, as {(scores == 0).sum():,} of its {len(own):,} images are "
        "taken for another domain."
    )


def for_accuracy(answers: Answers, domain: str, promise: Promise) -> float:
    """Return the confidence under which to refer a domain's images."""
    own = answers[answers.within(domain) & ~answers.is_novel]
    wish = f"an accuracy of {promise}, in {domain}"
    _require_enough(own, promise, wish)
    # This domain's threshold cannot refer an image that went to another.
    is_here = np.isin(own.nearest, own.labels_of(domain))
    confidence, is_right = np.where(is_here, own.confidence, np.inf), own.is_right

    def assured(threshold: float) -> float:
        return promise.assured(Mean.of(is_right, own.groups, confidence >= threshold))

    # The strictest thresholds keep too few images to prove anything, so the walk starts lower.
    candidates = _candidates(confidence[is_here])
    safest = max(candidates[:: len(candidates) // STARTS + 1], key=assured, default=1.0)
    looser = (each for each in reversed(candidates) if each <= safest)
    if holding := list(takewhile(lambda each: assured(each) >= promise.target, looser)):
        return holding[-1]
    raise DataError(
        f"These {len(own):,} images cannot support {wish}, however many are referred: too few of "
        f"them are both sure and right. The most that can be promised is "
        f"{percent(assured(safest))}. Ask for less, or tune on more patients."
    )


def _candidates(scores: Array) -> list[float]:
    """Return thresholds at the scores, in rising order. They are closest among the lowest."""
    ranks = np.linspace(0, 1, CANDIDATES) ** 2 * (len(scores) - 1)
    chosen = np.sort(scores)[ranks.astype(int)] if len(scores) else scores
    return [SLACK * float(score) for score in np.unique(chosen)]


def _require_enough(answers: Answers, promise: Promise, wish: str) -> None:
    perfect = Mean.of(np.ones(len(answers)), answers.groups)
    if (best := promise.assured(perfect)) >= promise.target:
        return
    groups = len(np.unique(answers.groups))
    worth = round(1 / perfect.extra_share) if groups else 0
    fewest = promise.fewest_patients(over=worth)
    uneven = f", and count as {worth:,} because some have many more than others" * (worth < groups)
    needed = f"at least {fewest:,}" if fewest else f"over {LARGEST_AUDIT:,}"
    raise DataError(
        f"There are too few images to promise {wish}. That takes {needed} patients. These "
        f"{len(answers):,} images are of {groups:,} patients, videos or scenes{uneven}. The most "
        f"that they could support is {percent(best)}."
    )
