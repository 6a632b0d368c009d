"""Picks the images whose labels would teach most: uncertain or novel, and unlike each other.

A shortlist is clustered by k-means, and the image at the heart of each cluster is picked, as in
Zhdanov, "Diverse mini-batch active learning" (2019).
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from sklearn.cluster import KMeans
from torch import Tensor

from expertbank.bank.experts.training_set import floored_spread
from expertbank.bank.prediction import Prediction
from expertbank.bank.routing.evidence import UNKNOWN_ABOVE

UNCERTAIN_PER_PICK = 8
VERY_NOVEL = 0.99
FIRST_OF_A_GROUP = 4
"""A patient or a video gets no more places on the shortlist until all others have had as many."""


class Candidate[T](NamedTuple):
    item: T
    prediction: Prediction
    features: Tensor  # (D,)
    group: str


class Shortlist[T]:
    """Keeps the most uncertain and the most novel of a stream of images, in bounded memory."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: list[Candidate[T]] = []

    def add(self, candidates: Iterable[Candidate[T]]) -> None:
        # Copies of one image have the same features, and count once.
        every = _distinct([*self._kept, *candidates])
        unknown = [each for each in every if each.prediction.unknown]
        novel = [each for each in every if VERY_NOVEL < each.prediction.novelty <= UNKNOWN_ABOVE]
        self._kept = _distinct(
            _first(every, _certainty, UNCERTAIN_PER_PICK * self._count)
            + _first(novel, lambda given: -given.novelty, self._count)
            # The nearest of the unknown images are the least likely to be no scans at all.
            + _first(unknown, lambda given: given.novelty, math.ceil(self._count / 2))
        )

    def drop(self, is_unwanted: Callable[[T], bool]) -> None:
        self._kept = [each for each in self._kept if not is_unwanted(each.item)]

    def picks(self) -> list[Candidate[T]]:
        """Return the picks, the least certain first."""
        picks = self._kept if len(self._kept) <= self._count else self._one_of_each_cluster()
        return sorted(picks, key=lambda each: _certainty(each.prediction))

    def _one_of_each_cluster(self) -> list[Candidate[T]]:
        features = torch.stack([each.features for each in self._kept])
        points = (features / floored_spread(features)).numpy()
        clusters = KMeans(self._count, n_init=1, random_state=0).fit(points)
        distances, rows = torch.from_numpy(clusters.transform(points)), []
        for column in distances.T:
            rows.append(int(column.argmin()))
            distances[rows[-1]] = torch.inf
        return [self._kept[row] for row in rows]


def _certainty(given: Prediction) -> float:
    """Return the log odds of the likeliest class against the next. An unknown image comes last."""
    first, second, *_ = [*heapq.nlargest(2, given.probabilities.values()), 0]
    return math.inf if given.unknown else math.log(first / max(second, 1e-300))


def _first[T](
    candidates: Iterable[Candidate[T]], key: Callable[[Prediction], float], count: int
) -> list[Candidate[T]]:
    places: Counter[str] = Counter()

    def turn(candidate: Candidate[T]) -> int:
        places[candidate.group] += 1
        return (places[candidate.group] - 1) // FIRST_OF_A_GROUP

    return sorted(sorted(candidates, key=lambda each: key(each.prediction)), key=turn)[:count]


def _distinct[T](candidates: Iterable[Candidate[T]]) -> list[Candidate[T]]:
    by_features: dict[bytes, Candidate[T]] = {}
    for each in candidates:
        by_features.setdefault(each.features.numpy().tobytes(), each)
    return list(by_features.values())
