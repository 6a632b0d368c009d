"""A trunk, its experts and their routing: all that one version needs to predict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor

from expertbank.bank import input_size
from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.smoother import Steadying
from expertbank.bank.images import Pixels, Subset
from expertbank.bank.routing.density import Density
from expertbank.bank.routing.routing import Evidence, RouterCalibration, Routing
from expertbank.bank.storage import manifest
from expertbank.bank.trunk.trunk import Trunk
from expertbank.errors import UsageError

CHUNK = 2048
OUT_OF_THE_RUNNING = 12.0  # Nats behind the likeliest task


class Bank:
    def __init__(
        self,
        trunk: Trunk,
        experts: Sequence[Expert],
        calibration: Mapping[int, RouterCalibration] | None = None,
        density: Density | None = None,
    ) -> None:
        self.trunk = trunk
        self.experts = tuple(experts)
        self._density = density
        classes = [expert.task.classes for expert in experts]
        usual = [row for expert in experts for row in expert.calibration.usual_logits]
        complete = len(usual) == sum(map(len, classes))
        self.routing = Routing(
            classes,
            calibration or {1: RouterCalibration()},
            torch.tensor(usual, dtype=torch.float64) if complete else None,
            experts[0].task.as_published,
        )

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
            raise UsageError(f"The bank has no task {task!r}. It holds: {', '.join(self.tasks)}.")
        return self.experts[self.tasks.index(task)]

    def only(self, task: str) -> Self:
        """The bank to ask when the task is known."""
        return type(self)(self.trunk, [self.expert(task)])

    def without(self, task: str) -> Self:
        kept = [expert for expert in self.experts if expert is not self.expert(task)]
        return type(self)(self.trunk, kept, self.routing.calibration if len(kept) > 1 else None)

    def with_experts(self, experts: Sequence[Expert], trunk: Trunk) -> Self:
        """Add experts that were trained on `trunk`. Each replaces any of the same name."""
        if not self.trunk.equals(trunk):
            raise UsageError("The bank has another trunk than this expert. Learn the task again.")
        by_name = {expert.task.name: expert for expert in (*self.experts, *experts)}
        for new in experts:
            manifest.require_one_kind([*(each.task for each in by_name.values()), new.task])
        return type(self)(self.trunk, list(by_name.values()))

    def with_steadying(self, task: str, steadying: Steadying) -> Self:
        chosen = self.expert(task)
        experts = [replace(e, steadying=steadying) if e is chosen else e for e in self.experts]
        return type(self)(self.trunk, experts, self.routing.calibration, self.density)

    def weigh(self, features: Tensor, *, alone: bool = False) -> Evidence:
        """The experts' evidence on (N, D) features. No backbone runs.

        If each image is to be routed `alone`, and by the density, most experts need not see it.
        """
        return Evidence.join([self._weigh(chunk, alone) for chunk in features.split(CHUNK)])

    def consult(
        self, evidence: Evidence, images: Sequence[Pixels], chosen: Tensor | None = None
    ) -> Evidence:
        """Add the opinion of each image's `chosen` (N,) expert's backbone, or of every backbone."""
        logits, refined = evidence.logits.clone(), evidence.refined.clone()
        for task, expert in enumerate(self.experts):
            rows = torch.arange(len(images)) if chosen is None else (chosen == task).nonzero()[:, 0]
            if expert.backbone and len(rows):
                cells = rows[:, None], (self.routing.task_of == task).nonzero()[:, 0]
                logits[cells] = expert.backbone.logits(Subset(images, rows.tolist()))
                refined[cells] = expert.refine(evidence.within[cells], logits[cells])
        if self.routing.as_published:
            return replace(evidence, logits=logits, within=refined, refined=refined)
        return replace(evidence, refined=refined)

    def embed(self, images: Sequence[Pixels]) -> Tensor:
        """Features (N, D). Where tasks differ in size, an image is seen at the sizes that fit its
        side, and at the others only if it is unknown there. The nearest sighting counts."""
        scales = [expert.task.scale for expert in self.experts]
        sizes = sorted({known.size for known in scales})
        if len(sizes) == 1:
            return self.trunk.embed(images, len(images), sizes[0])

        fitting = [
            input_size.sizes_for(input_size.side_of(*image.shape[:2]), scales) for image in images
        ]
        features = torch.empty(len(images), self.trunk.width)
        best = torch.full((len(images),), torch.inf, dtype=torch.float64)
        for retry in (False, True):
            for size in sizes:
                fits = torch.tensor([size in each for each in fitting], dtype=torch.bool)
                chosen = (~fits & (best > 1) if retry else fits).nonzero()[:, 0]
                seen = self.trunk.embed((images[i] for i in chosen.tolist()), len(chosen), size)
                remoteness = self._remoteness_at(seen, size)
                nearer = remoteness < best[chosen]
                features[chosen[nearer]], best[chosen[nearer]] = seen[nearer], remoteness[nearer]
        return features

    def _remoteness_at(self, features: Tensor, size: int) -> Tensor:
        sized = torch.tensor([expert.task.scale.size == size for expert in self.experts])
        return self._weigh(features, alone=True, among=sized).remoteness.amin(dim=1)

    def _weigh(self, features: Tensor, alone: bool, among: Tensor | None = None) -> Evidence:
        """An expert that has not seen an image finds it remote, and every class as likely."""
        routing, count = self.routing, len(features)
        if len(self.experts) > 1:
            density = self.density.evidence(features, routing.task_of)
        else:
            density = torch.zeros(count, 1, dtype=torch.float64)
        even = 1 / torch.tensor(routing.class_counts, dtype=density.dtype)[routing.task_of]
        within = even.repeat(count, 1)
        evidence = Evidence(
            torch.zeros_like(within), within, within, density, torch.full_like(density, torch.inf)
        )
        allowed = torch.ones_like(density, dtype=torch.bool) & (True if among is None else among)
        asked = allowed & self._contenders(density.where(allowed, -torch.inf)) if alone else allowed
        self._judge(features, asked, evidence)
        self._judge(features, allowed & ~asked & evidence.unknown[:, None], evidence)
        return evidence

    def _contenders(self, density: Tensor) -> Tensor:
        """(N, T). Where the noise region may settle it, it needs every expert's logits."""
        region_weight, density_weight = self.routing.calibration_for(1).weights("blend")
        behind = density_weight * (density.amax(dim=1, keepdim=True) - density)
        near = behind < OUT_OF_THE_RUNNING + region_weight
        return near | (near.sum(dim=1, keepdim=True) > 1) if region_weight else near

    def _judge(self, features: Tensor, asked: Tensor, into: Evidence) -> None:
        starts = [0, *accumulate(self.routing.class_counts)]
        for task in asked.any(dim=0).nonzero()[:, 0].tolist():
            rows, classes = asked[:, task].nonzero()[:, 0], slice(starts[task], starts[task + 1])
            logits, within, into.remoteness[rows, task] = self.experts[task].judge(features[rows])
            into.logits[rows, classes], into.within[rows, classes] = logits, within
