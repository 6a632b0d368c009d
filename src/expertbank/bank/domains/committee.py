"""Tasks that share a class are batches of it. Their experts form a committee, and vote."""

from collections.abc import Callable, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, Self

import torch
from torch import Tensor

from expertbank.bank.experts.expert import Expert, ExpertOutput, floored_log, least_distance
from expertbank.bank.experts.statistics import (
    ClassStatistics,
    expected_density_weight,
    log_likelihood,
)
from expertbank.bank.recipes import Recipe, recipe_of
from expertbank.pixels import Pixels

WEIGHT_GROWTH = 2 / 3
"""Statistics deserve more weight as their images grow in number, by this power of the growth."""
MOST_VOTERS = 8
"""More networks for one class would only slow prediction. All batches' statistics still count."""


class _Voter(NamedTuple):
    expert: Expert
    recipe: Recipe
    columns: Tensor  # Its classes, among the committee's
    shares: Tensor  # Its share of the vote on each of them


class Committee:
    """Experts that answer as one. A committee of one expert answers exactly as that expert does."""

    def __init__(self, experts: Sequence[Expert]) -> None:
        self.experts = tuple(experts)
        self.recipes = [recipe_of(expert.task) for expert in experts]
        self.classes = tuple(dict.fromkeys(c for expert in experts for c in expert.task.classes))
        self.columns = [
            torch.tensor(list(map(self.classes.index, expert.task.classes))) for expert in experts
        ]

    @classmethod
    def form(cls, experts: Sequence[Expert], existing: Sequence[Self] = ()) -> list[Self]:
        """Put experts in one committee if they share a class, even by way of others.

        One of `existing` that has the same experts is kept, with all that it has computed.
        """
        kept = {each.experts: each for each in existing}
        return [kept.get(tuple(each)) or cls(each) for each in linked_groups(experts, _are_batches)]

    @property
    def tasks(self) -> list[str]:
        return [expert.task.name for expert in self.experts]

    @cached_property
    def statistics(self) -> ClassStatistics:
        if len(self.experts) == 1:
            return self.experts[0].statistics
        return ClassStatistics.merge([expert.statistics for expert in self.experts], self.columns)

    @cached_property
    def density_alone_weight(self) -> float:
        return self._grown([each.calibration.density_alone_weight for each in self.experts])

    def before_routing(self, features: Tensor, images: Sequence[Pixels]) -> ExpertOutput:
        """Score the classes by the merged statistics, and let each small network correct that."""
        if len(self.experts) == 1:
            return self.recipes[0].before_routing(self.experts[0], features, images)
        distances = self.statistics.distances(features)
        merged = self._density_weight * log_likelihood(distances, features.shape[1])
        own = [merged[:, v.columns] + v.expert.network_scores(features) for v in self._voters]
        scores = self._vote(merged, own)
        return ExpertOutput(scores, scores.softmax(dim=1), least_distance(self.experts, features))

    def after_routing(self, probabilities: Tensor, images: Sequence[Pixels]) -> Tensor:
        """Let each expert's backbone, if it has one, correct the class probabilities (N, C)."""
        if len(self.experts) == 1:
            return self.recipes[0].after_routing(self.experts[0], probabilities, images)
        scores = floored_log(probabilities)
        own = [
            floored_log(
                v.recipe.after_routing(v.expert, scores[:, v.columns].softmax(dim=1), images)
            )
            for v in self._voters
        ]
        return self._vote(scores, own).softmax(dim=1)

    def _vote(self, scores: Tensor, own: Sequence[Tensor]) -> Tensor:
        """Correct scores (N, C) by each voter's own scores for its classes.

        A voter moves probability only among its own classes, as it knows nothing of the others.
        """
        corrected = scores.clone()
        for voter, given in zip(self._voters, own, strict=True):
            correction = given.log_softmax(dim=1) - scores[:, voter.columns].log_softmax(dim=1)
            corrected[:, voter.columns] += voter.shares * correction
        return corrected

    @cached_property
    def _voters(self) -> list[_Voter]:
        """Each class's largest batches vote on it, by size. A task of one class has no vote."""
        votes = torch.zeros(len(self.experts), len(self.classes), dtype=torch.float64)
        for row, expert, columns in zip(votes, self.experts, self.columns, strict=True):
            harmonic_mean = 1 / float(expert.statistics.counts.reciprocal().mean())
            row[columns] = harmonic_mean if len(columns) > 1 else 0
        ranks = votes.argsort(dim=0, descending=True, stable=True).argsort(dim=0)
        has_vote = ((votes > 0) & (ranks < MOST_VOTERS)).any(dim=1)
        shares = votes / votes[has_vote].sum(dim=0)
        return [
            _Voter(self.experts[i], self.recipes[i], self.columns[i], shares[i, self.columns[i]])
            for i in has_vote.nonzero()[:, 0].tolist()
        ]

    @cached_property
    def _density_weight(self) -> float:
        return self._grown([each.calibration.density_weight for each in self.experts])

    def _grown(self, weights: Sequence[float]) -> float:
        """Return the merged statistics' weight, from those that the experts fitted.

        An expert of one class has no fitted weight, so it counts only where all are like that.
        """
        counts, grown, sizes = self.statistics.counts, [], []
        ceiling = expected_density_weight(int(counts.sum()))
        for expert, columns, weight in zip(self.experts, self.columns, weights, strict=True):
            if len(columns) > 1 or len(self.classes) == 1:
                sizes.append(size := int(expert.statistics.counts.sum()))
                growth = int(counts[columns].sum()) / size
                grown.append(min(weight * growth**WEIGHT_GROWTH, max(weight, ceiling)))
        return fmean(grown, sizes)


def linked_groups(
    experts: Sequence[Expert], are_linked: Callable[[Expert, Expert], bool]
) -> list[list[Expert]]:
    """Split experts into the groups that chains of links hold together, and keep their order."""
    group_of: list[int] = []
    for index, expert in enumerate(experts):
        linked = {group_of[i] for i in range(index) if are_linked(experts[i], expert)}
        first = min(linked, default=index)
        group_of = [first if group in linked else group for group in group_of] + [first]
    return [
        [expert for expert, own in zip(experts, group_of, strict=True) if own == group]
        for group in dict.fromkeys(group_of)
    ]


def _are_batches(first: Expert, second: Expert) -> bool:
    shares_a_class = not set(first.task.classes).isdisjoint(second.task.classes)
    return shares_a_class and recipe_of(first.task).routing.merges_batches
