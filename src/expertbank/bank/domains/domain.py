"""One domain's experts, with all that is derived from them. It knows nothing of other domains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from expertbank.bank.domains.committee import Committee
from expertbank.bank.experts.expert import Expert, least, least_distance
from expertbank.bank.recipes import Recipe
from expertbank.bank.routing.class_index import ClassIndex
from expertbank.bank.routing.density import Density
from expertbank.bank.routing.network import RoutingNetwork, logit_counts
from expertbank.bank.routing.routing import RouterCalibration, Routing
from expertbank.bank.threshold import Threshold

PLAINLY_USUAL = 0.5


@dataclass(frozen=True, eq=False)
class Domain:
    """One kind of image, such as chest X-rays. With one committee, it has nothing to route."""

    name: str
    committees: Sequence[Committee]
    density: Density | None = None
    network: RoutingNetwork | None = None
    """Without it, the noise region reads the experts' own logits."""
    calibration: Mapping[int, RouterCalibration] = field(default_factory=dict)
    """The routers' calibration by continuum size. It is empty until they are calibrated."""
    recalls: Mapping[str, float] = field(default_factory=dict)
    """The estimate of each label's recall in this version, for the labels that have one."""
    thresholds: Sequence[Threshold] = ()
    """They hold for exactly these experts, so a domain that is derived again has none."""
    picks_task_first: bool = False
    """Release 0.1.0 routed so in every recipe. Its domains keep to that until they change."""

    @classmethod
    def of(cls, name: str, experts: Sequence[Expert], existing: Sequence[Committee] = ()) -> Self:
        """Derive everything from the experts alone, so that one that has left leaves no trace."""
        committees = Committee.form(experts, existing)
        if len(committees) == 1:
            return cls(name, committees)
        domain = cls(name, committees, density := Density.fit([c.statistics for c in committees]))
        if domain.recipe.routing.has_routing_network:
            return replace(domain, network=RoutingNetwork.fit(density, domain.classes.counts))
        return domain

    @property
    def experts(self) -> list[Expert]:
        return [expert for committee in self.committees for expert in committee.experts]

    @property
    def tasks(self) -> list[str]:
        return [expert.task.name for expert in self.experts]

    @property
    def labels(self) -> list[str]:
        return self.classes.labels

    @property
    def size(self) -> int:
        """The side of the square in which the trunk sees this domain's images."""
        return self.experts[0].task.scale.size

    @property
    def recipe(self) -> Recipe:
        """One of its experts' recipes. Those that may share a bank are all routed alike."""
        return self.committees[0].recipes[0]

    @property
    def refers_below(self) -> float:
        """The confidence under which an image is referred. It is 0 if none was tuned."""
        return next((each.value for each in self.thresholds if each.label is None), 0.0)

    @cached_property
    def classes(self) -> ClassIndex:
        return ClassIndex([committee.classes for committee in self.committees])

    @cached_property
    def routing(self) -> Routing:
        counts = logit_counts(self.classes.counts) if self.network else self.classes.counts
        rows = [row for expert in self.experts for row in expert.calibration.logit_quantiles]
        quantiles = torch.tensor(rows, dtype=torch.float64)
        rule = self.recipe.routing
        rule = replace(rule, picks_task_first=True) if self.picks_task_first else rule
        return Routing(self.classes, self.calibration, counts, quantiles, rule)

    @cached_property
    def task_of(self) -> Tensor:
        """For each class (C,), the index of the task that predictions name with it.

        Among a class's batches, that is one with a smoother for video, or else the first.
        """
        tasks = []
        for committee in self.committees:
            ranked = sorted(committee.experts, key=lambda expert: expert.smoother is None)
            for name in committee.classes:
                tasks.append(next(e.task.name for e in ranked if name in e.task.classes))
        return torch.tensor(list(map(self.tasks.index, tasks)))

    def committee_of(self, task: str) -> Committee:
        return next(committee for committee in self.committees if task in committee.tasks)

    def with_swapped(self, expert: Expert) -> Self:
        """Put a changed copy of an expert in its place, and keep all that was derived."""
        committees = [
            Committee([expert if each.task == expert.task else each for each in committee.experts])
            if expert.task.name in committee.tasks
            else committee
            for committee in self.committees
        ]
        return replace(self, committees=committees)

    def with_stand_in(self, stand_in: Expert) -> Self:
        """Put another expert for one of the tasks in its place, and keep the calibration."""
        swapped = replace(self.with_swapped(stand_in), recalls={}, thresholds=())
        if self.density is None:
            return swapped
        density = Density.fit([committee.statistics for committee in swapped.committees])
        network = self.network.aligned_to(self.density, density) if self.network else None
        return replace(swapped, density=density, network=network)

    def distance(self, features: Tensor) -> Tensor:
        return least_distance(self.experts, features)

    def novelty(self, features: Tensor, labels: Tensor) -> Tensor:
        """Return each image's novelty (N,) for the most familiar batch of its label (N,)."""
        found = torch.zeros(len(features), dtype=torch.float64)
        for label in labels.unique().tolist():
            batches = [e.novelty for e in self.experts if self.labels[label] in e.task.classes]
            found[labels == label] = least(batches, features[labels == label], PLAINLY_USUAL)
        return found

    def log_likelihoods(self, features: Tensor) -> Tensor:
        """Return each committee's log likelihood (N, T) under the density, up to a constant."""
        if self.density is None:
            return torch.zeros(len(features), 1, dtype=torch.float64)
        return self.density.log_likelihoods(features, self.classes.committee_of)
