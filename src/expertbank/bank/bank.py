"""A trunk, its experts and their routing: all that one version needs to predict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor

from expertbank.bank import input_size, recipes
from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.smoother import SmootherSpec
from expertbank.bank.routing.class_index import ClassIndex
from expertbank.bank.routing.density import Density
from expertbank.bank.routing.evidence import is_unknown
from expertbank.bank.routing.routing import RouterCalibration, Routing
from expertbank.bank.trunk.trunk import Trunk
from expertbank.errors import UsageError
from expertbank.pixels import Pixels, select


class Bank:
    """A bank never changes. The methods that add or remove an expert return a new one."""

    def __init__(
        self,
        trunk: Trunk,
        experts: Sequence[Expert],
        calibration: Mapping[int, RouterCalibration] | None = None,
        density: Density | None = None,
    ) -> None:
        self.trunk = trunk
        self.experts = tuple(experts)
        self.recipes = [recipes.recipe_of(expert.task) for expert in experts]
        self.classes = ClassIndex([expert.task.classes for expert in experts])
        quantiles = [row for expert in experts for row in expert.calibration.logit_quantiles]
        self.routing = Routing(
            self.classes,
            calibration or {1: RouterCalibration()},
            torch.tensor(quantiles, dtype=torch.float64),
            self.recipes[0].routing,  # Recipes that may share a bank have the same rule.
        )
        self._density = density

    @property
    def density(self) -> Density:
        self._density = self._density or Density.fit([each.statistics for each in self.experts])
        return self._density

    @property
    def tasks(self) -> list[str]:
        return [expert.task.name for expert in self.experts]

    @property
    def has_backbones(self) -> bool:
        return any(expert.backbone for expert in self.experts)

    def expert(self, task: str) -> Expert:
        if task not in self.tasks:
            raise UsageError(
                f"The bank has no task {task!r}. It holds: {', '.join(self.tasks)}.", anonymous=True
            )
        return self.experts[self.tasks.index(task)]

    def labels_of(self, task: str, targets: Tensor) -> Tensor:
        """Turn indices into a task's classes into indices into the bank's labels."""
        return self.classes.label_of[self.classes.columns(self.tasks.index(task))][targets]

    def only(self, task: str) -> Self:
        """Return a bank of one expert, for images whose task is known."""
        return type(self)(self.trunk, [self.expert(task)])

    def without(self, task: str) -> Self:
        kept = [expert for expert in self.experts if expert is not self.expert(task)]
        return type(self)(self.trunk, kept, self.routing.calibration if len(kept) > 1 else None)

    def with_expert(self, expert: Expert, trunk: Trunk) -> Self:
        """Add an expert that was trained on `trunk`, in place of any for the same task."""
        if not self.trunk.equals(trunk):
            raise UsageError(
                "The bank has another trunk than this expert. Learn the task again.", anonymous=True
            )
        by_task = {each.task.name: each for each in (*self.experts, expert)}
        recipes.require_compatible(expert.task, (each.task for each in by_task.values()))
        return type(self)(self.trunk, list(by_task.values()))

    def with_stand_in(self, stand_in: Expert) -> Self:
        """Put another expert for one of the tasks in its place, and keep the calibration."""
        experts = [stand_in if e.task == stand_in.task else e for e in self.experts]
        return type(self)(self.trunk, experts, self.routing.calibration)

    def with_smoother(self, task: str, smoother: SmootherSpec) -> Self:
        chosen = self.expert(task)
        experts = [replace(e, smoother=smoother) if e is chosen else e for e in self.experts]
        return type(self)(self.trunk, experts, self.routing.calibration, self.density)

    def with_calibration(self, calibration: Mapping[int, RouterCalibration]) -> Self:
        return type(self)(self.trunk, self.experts, calibration, self.density)

    def log_likelihoods(self, features: Tensor) -> Tensor:
        """Return each task's log likelihood (N, T) under the density, up to a constant."""
        if len(self.experts) == 1:  # With no task to compare it with, any constant will do.
            return torch.zeros(len(features), 1, dtype=torch.float64)
        return self.density.log_likelihoods(features, self.classes.task_of)

    def embed(self, images: Sequence[Pixels]) -> Tensor:
        """Return the trunk's features (N, D).

        Where tasks differ in input size, an image is embedded at the sizes that suit its side, and
        at the others only if it is unknown there. The features of least novelty are kept.
        """
        scales = [expert.task.scale for expert in self.experts]
        sizes = sorted({scale.size for scale in scales})
        if len(sizes) == 1:
            return self.trunk.embed(images, len(images), sizes[0])

        sides = (input_size.side_of(*image.shape[:2]) for image in images)
        suitable = [input_size.sizes_for(side, scales) for side in sides]
        features = torch.empty(len(images), self.trunk.width)
        least = torch.full((len(images),), torch.inf, dtype=torch.float64)
        for is_retry in (False, True):
            for size in sizes:
                suits = torch.tensor([size in each for each in suitable], dtype=torch.bool)
                rows = (~suits & is_unknown(least) if is_retry else suits).nonzero()[:, 0]
                embedded = self.trunk.embed(select(images, rows.tolist()), len(rows), size)
                novelty = self._novelty_at(size, embedded)
                better = novelty < least[rows]
                features[rows[better]], least[rows[better]] = embedded[better], novelty[better]
        return features

    def _novelty_at(self, size: int, features: Tensor) -> Tensor:
        experts = (expert for expert in self.experts if expert.task.scale.size == size)
        return torch.stack([expert.novelty(features) for expert in experts]).amin(dim=0)
