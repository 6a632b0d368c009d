"""From the experts' evidence to a task and a label, for single images and for continua."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from torch import Tensor

from expertbank.bank.routing.noise_region import NoiseRegion, Opinions
from expertbank.settings import CONTINUUM_SIZES, Router

KEEPS_ITS_TASK = 0.99
DOUBTS_THE_TASK = 0.9


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the experts make of each image. C runs over every class of every task."""

    logits: Tensor  # (..., C): DisMax logits
    within: Tensor  # (..., C): probabilities, given the class's task
    refined: Tensor  # (..., C): the same, from a backbone where one has been consulted
    density: Tensor  # (..., T): log likelihoods
    remoteness: Tensor  # (..., T): over 1 where the image is not of the task's kind

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, images: Any) -> Self:
        """Index with (G, n) to form continua."""
        return self.map(lambda values: values[images])

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*(change(getattr(self, field.name)) for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(torch.cat, columns))

    @property
    def unknown(self) -> Tensor:
        return self.remoteness.amin(dim=-1) > 1

    def density_votes(self) -> Tensor:
        """(G, T): the sum over each continuum, in which unknown images abstain unless all are."""
        votes = ~self.unknown | self.unknown.all(dim=1, keepdim=True)
        return (self.density * votes[..., None]).sum(dim=1)


@dataclass(frozen=True)
class RouterCalibration:
    """For one continuum size. Each weight is an inverse temperature, for one image's evidence."""

    region: NoiseRegion = NoiseRegion()
    region_alone: float = 2.0
    region_in_blend: float = 0.02
    density: float = 0.2

    def weights(self, router: Router) -> tuple[float, float]:
        """Of the noise region and of the density."""
        return {
            "blend": (self.region_in_blend, self.density),
            "density": (0.0, self.density),
            "noise-region": (self.region_alone, 0.0),
        }[router]


@dataclass(frozen=True, eq=False)
class Decision:
    """Each of shape (G, n)."""

    label: Tensor  # An index into `Routing.labels`
    task: Tensor
    confidence: Tensor
    doubts: Tensor  # By itself, the image is fairly sure of another task than its continuum's.


class Routing:
    """Knows which task holds which label. A label that recurs adds up its experts' evidence."""

    def __init__(
        self,
        classes: Sequence[Sequence[str]],
        calibration: Mapping[int, RouterCalibration],
        usual_logits: Tensor | None = None,
        as_published: bool = False,
    ) -> None:
        """`as_published` is CTP's rule: the noise region alone, for a whole continuum."""
        self.usual_logits, self.as_published = usual_logits, as_published
        self.calibration = dict(calibration)
        self.class_counts = [len(names) for names in classes]
        self.labels = sorted({name for names in classes for name in names})
        self.task_of = torch.arange(len(classes)).repeat_interleave(torch.tensor(self.class_counts))
        self.label_of = torch.tensor([self.labels.index(n) for names in classes for n in names])
        self.holds = torch.zeros(len(classes), len(self.labels), dtype=torch.bool)
        self.holds[self.task_of, self.label_of] = True

    def opinions(self, logits: Tensor) -> Opinions:
        return Opinions(logits, self.class_counts, self.usual_logits)

    def calibration_for(self, size: int) -> RouterCalibration:
        nearest = min(self.calibration, key=lambda known: max(known / size, size / known))
        return self.calibration[nearest]

    def task_probabilities(self, continua: Evidence, router: Router) -> Tensor:
        """(G, T), for evidence of shape (G, n, ...)."""
        size = continua.logits.shape[1]
        calibration = self.calibration_for(size)
        router = "noise-region" if self.as_published and router == "blend" else router
        region_weight, density_weight = calibration.weights(router)
        scores = density_weight * continua.density_votes()
        if region_weight:
            scores += region_weight * size * self._region_evidence(continua, calibration.region)
        return scores.softmax(dim=1)

    def _region_evidence(self, continua: Evidence, region: NoiseRegion) -> Tensor:
        """A region holds for the size it was found at, so a long continuum is dealt into hands."""
        count, size = continua.logits.shape[:2]
        hand = min(size, CONTINUUM_SIZES[-1])
        hands = math.ceil(size / hand)
        dealt = (torch.arange(hands * hand) % size).view(hand, hands).T
        opinions = self.opinions(continua.logits[:, dealt].flatten(0, 1))
        return region.evidence(opinions).view(count, hands, -1).mean(dim=1)

    def decide(self, images: Evidence, groups: Tensor, router: Router) -> Decision:
        """Route each continuum, a row of (G, n) indices, once. An image that is all but sure of
        another task keeps that."""
        continua = images[groups]
        members, places = groups.unique(return_inverse=True)
        alone = together = self.task_probabilities(images[members[:, None]], router)[places]
        if groups.shape[1] > 1:
            together = self.task_probabilities(continua, router)[:, None].expand_as(alone)

        by_itself = self._label_probabilities(continua.within, alone)
        jointly = self._label_probabilities(continua.within, together).mean(1, keepdim=True)
        offered = self._offered(jointly)
        elsewhere = (by_itself * ~offered).sum(dim=2)
        leaves = (elsewhere > KEEPS_ITS_TASK)[..., None] & (not self.as_published)

        tasks = torch.where(leaves, alone, together)
        offered = torch.where(leaves, self._offered(by_itself), offered)
        # Only the chosen expert's backbone has a say, so no other needs to have run.
        choice = self._choose(continua.within, tasks, offered)
        if not images.refined.equal(images.within):
            within = continua.refined.where(choice[1][..., None] == self.task_of, continua.within)
            choice = self._choose(within, tasks, offered)
        return Decision(*choice, (elsewhere > DOUBTS_THE_TASK) & ~continua.unknown)

    def decide_alone(self, images: Evidence, router: Router = "blend") -> Decision:
        """Each image by itself. The result's fields are (N,)."""
        decision = self.decide(images, torch.arange(len(images))[:, None], router)
        return Decision(*(values[:, 0] for values in vars(decision).values()))

    def _choose(
        self, within: Tensor, tasks: Tensor, offered: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest offered label, the task that supports it most, and its probability."""
        confidence, label = (self._label_probabilities(within, tasks) * offered).max(dim=2)
        support = tasks[..., self.task_of] * within * (self.label_of == label[..., None])
        return label, self.task_of[support.argmax(dim=2)], confidence.clamp(max=1)

    def _label_probabilities(self, within: Tensor, tasks: Tensor) -> Tensor:
        """P(label) = Σ P(task) P(label | task), over the tasks that hold the label."""
        joint = tasks[..., self.task_of] * within
        empty = joint.new_zeros(*joint.shape[:2], len(self.labels))
        return empty.index_add(2, self.label_of, joint)

    def _offered(self, label_probabilities: Tensor) -> Tensor:
        """A mask of the labels of the task whose labels, together, are likeliest."""
        return self.holds[(label_probabilities @ self.holds.T.double()).argmax(dim=2)]


def seems_mixed(doubts: Tensor) -> bool:
    """Whether so many images of a continuum doubt its task that it probably holds several."""
    return int(doubts.sum()) >= max(2, 0.15 * doubts.numel())
