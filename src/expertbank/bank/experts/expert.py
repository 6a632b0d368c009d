"""All that a bank knows of one task. Once it is calibrated, its answers never change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from expertbank.bank.dismax import ENTROPIC_SCALE
from expertbank.bank.experts import network
from expertbank.bank.experts.network import ExpertNetwork
from expertbank.bank.experts.profile import Oddness, Profile
from expertbank.bank.experts.smoother import SmootherSpec
from expertbank.bank.experts.statistics import ClassStatistics, log_likelihood
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.task import Task
from expertbank.pixels import Pixels, select
from expertbank.settings import ChangeKind

PLAINLY_KNOWN = 0.4
"""Most of a task's own images are nearer than this, and hardly any of another kind."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled features of one task, with their images unless the features were drawn."""

    features: Tensor  # (N, D)
    targets: Tensor  # (N,): indices into the task's classes
    images: Sequence[Pixels] = ()

    def __getitem__(self, mask: Tensor) -> Self:
        images = select(self.images, mask.nonzero()[:, 0].tolist())
        return type(self)(self.features[mask], self.targets[mask], images)


@dataclass(frozen=True)
class ExpertCalibration:
    """What was fitted by cross-validation. The weights are inverse temperatures."""

    network_weight: float = 1.0
    density_weight: float = 1.0
    density_alone_weight: float = 1.0
    """The weight that the density would get by itself, without the network."""
    accuracy: float = 0.0
    unknown_threshold: float = 1.0
    """The squared distance beyond which an image is not of this task's kind."""
    backbone_weight: float = 1.0
    small_network_weight: float = 0.0
    """The weight of the network and the density together, beside a backbone."""
    logit_quantiles: Sequence[Sequence[float]] = ()
    """Each class's quantiles of the logits that the noise region reads."""
    class_offsets: Sequence[float] = (0.0,)
    """What is added to each class's score, so that a rare class is found as often as the rest."""
    distance_from: int = 0
    """The first feature that counts for distance: see `Trunk.first_deep_feature`."""


@dataclass(frozen=True, eq=False)
class ExpertOutput:
    logits: Tensor  # (N, C)
    probabilities: Tensor  # (N, C): of each class, given that the image is of this task
    distance: Tensor  # (N,): over 1 where the image is not of this task's kind


@dataclass(frozen=True, eq=False)
class Expert:
    """One task's small network and class statistics, with any backbone and any smoother."""

    task: Task
    network: ExpertNetwork
    statistics: ClassStatistics
    calibration: ExpertCalibration = ExpertCalibration()
    backbone: Backbone | None = None
    smoother: SmootherSpec | None = None
    profile: Profile | None = None
    """An expert of release 0.1.0 has none."""
    harmful_views: tuple[ChangeKind, ...] = ()
    """The kinds of change that it did not learn to ignore, as they seemed to alter the finding."""

    @classmethod
    def fit(cls, task: Task, training: TrainingSet, backbone: Backbone | None = None) -> Self:
        """Train the small network and the statistics, under the task's settings."""
        settings = task.restored_settings()
        statistics = ClassStatistics.fit(training, settings.expert.images_per_direction)
        trained = network.fit(training, settings.expert, settings.seed)
        return cls(task, trained, statistics, backbone=backbone)

    def with_parts_of(self, other: Self) -> Self:
        """Return a stand-in: this expert, with the other's small network and statistics."""
        return replace(self, network=other.network, statistics=other.statistics)

    def run(self, features: Tensor) -> ExpertOutput:
        """Run the small network and the class statistics on (N, D) features."""
        scores, distances = self.class_scores(features)
        weights = [self.calibration.network_weight, self.calibration.density_weight]
        offsets = scores.new_tensor(self.calibration.class_offsets)
        probabilities = (scores @ scores.new_tensor(weights) + offsets).softmax(dim=1)
        if self.calibration.distance_from:
            return ExpertOutput(scores[..., 0], probabilities, self.distance(features))
        return ExpertOutput(scores[..., 0], probabilities, self._distance(distances))

    def class_scores(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return scores (N, C, 2), and the squared distances (N, C) to the classes' means.

        The first score is the network's logit, and the second the statistics' log likelihood.
        """
        distances = self.statistics.distances(features)
        density = log_likelihood(distances, features.shape[1])
        return torch.stack([self.network(features).double(), density], dim=2), distances

    def network_scores(self, features: Tensor) -> Tensor:
        """Return the small network's part (N, C) of the scores from which `run` takes a softmax."""
        logits = self.network(features).double()
        offsets = logits.new_tensor(self.calibration.class_offsets)
        scores: Tensor = self.calibration.network_weight * logits + offsets
        return scores

    def distance(self, features: Tensor) -> Tensor:
        """Return the distance (N,) that `run` would, without running the network."""
        deep = features[:, self.calibration.distance_from :]
        return self._distance(self._deep_statistics.distances(deep))

    def novelty(self, features: Tensor) -> Tensor:
        """Return how novel (N,) images of this task's kind are, from 0 to 1."""
        if self.profile is None:
            return self.distance(features).clamp(0, 1)
        return self.profile.novelty(Oddness.of(self.statistics, features))

    def _distance(self, distances: Tensor) -> Tensor:
        return distances.amin(dim=1) / self.calibration.unknown_threshold

    @cached_property
    def _deep_statistics(self) -> ClassStatistics:
        return self.statistics.from_column(self.calibration.distance_from)

    def run_backbone(self, probabilities: Tensor, images: Sequence[Pixels]) -> Tensor:
        """Combine probabilities with the backbone's. Without it or images, they stay the same."""
        if not (self.backbone and images):
            return probabilities
        return self.combine(probabilities, self.backbone.logits(images))

    def combine(self, probabilities: Tensor, backbone_logits: Tensor) -> Tensor:
        """Return class probabilities (N, C), from those of `run` and the backbone's logits."""
        scores = backbone_scores(probabilities, backbone_logits)
        weights = [self.calibration.backbone_weight, self.calibration.small_network_weight]
        return (scores @ scores.new_tensor(weights)).softmax(dim=1)

    def probabilities(self, features: Tensor, images: Sequence[Pixels] = ()) -> Tensor:
        """Return class probabilities (N, C) from the whole expert, for images of its own task."""
        return self.run_backbone(self.run(features).probabilities, images)

    def draw(self, count: int, seed: int) -> Sample:
        """Draw features from the class statistics, in place of images that are gone."""
        return Sample(*self.statistics.draw(count, torch.Generator().manual_seed(seed)))


def least_distance(experts: Sequence[Expert], features: Tensor) -> Tensor:
    return least([expert.distance for expert in experts], features, PLAINLY_KNOWN)


def least(
    measures: Sequence[Callable[[Tensor], Tensor]], features: Tensor, enough: float
) -> Tensor:
    """Return each image's least measure (N,). It stops early for an image that is low `enough`."""
    found = measures[0](features)
    for measure in measures[1:]:
        if len(rows := (found > enough).nonzero()[:, 0]):
            found[rows] = found[rows].minimum(measure(features[rows]))
    return found


def backbone_scores(probabilities: Tensor, backbone_logits: Tensor) -> Tensor:
    """Return scores (N, C, 2): a backbone's scaled logits, and the rest's log probabilities."""
    return torch.stack([ENTROPIC_SCALE * backbone_logits, floored_log(probabilities)], dim=2)


def floored_log(probabilities: Tensor) -> Tensor:
    """Return log probabilities that stay finite where a probability is 0."""
    return probabilities.clamp(min=1e-30).log()
