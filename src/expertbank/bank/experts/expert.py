"""All that a bank knows of one task. Once calibrated, its answer to an image never changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from expertbank.bank.dismax import ENTROPIC_SCALE
from expertbank.bank.experts.network import ExpertNetwork
from expertbank.bank.experts.smoother import Steadying
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.images import Pixels
from expertbank.bank.routing.density import log_likelihood
from expertbank.bank.storage.manifest import Task


@dataclass(frozen=True)
class ExpertCalibration:
    """What the task's validation split taught. The weights are inverse temperatures."""

    network_weight: float = 1.0
    density_weight: float = 1.0
    sharpness: float = 1.0
    """The weight that the density would get without the network."""
    accuracy: float = 0.0
    reach: float = 1.0
    """The squared distance beyond which an image is not of this task's kind."""
    backbone_weight: float = 1.0
    fast_weight: float = 0.0
    """Of the network and the density together, beside a backbone."""
    usual_logits: Sequence[Sequence[float]] = ()
    """Each class's quantiles, of the logits that route. An expert of format 1 has none."""


@dataclass(frozen=True, eq=False)
class Expert:
    task: Task
    network: ExpertNetwork
    statistics: ClassStatistics
    calibration: ExpertCalibration = ExpertCalibration()
    backbone: Backbone | None = None
    steadying: Steadying | None = None

    def opinions(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Class evidence (N, C, 2) from the network and the statistics, and distances (N,)."""
        distances = self.statistics.distances(features)
        density = log_likelihood(distances, features.shape[1])
        evidence = torch.stack([self.network(features).double(), density], dim=2)
        return evidence, distances.amin(dim=1)

    def judge(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """DisMax logits and class probabilities (N, C), and remoteness (N,): over 1 is unknown."""
        evidence, distance = self.opinions(features)
        weights = evidence.new_tensor(
            [self.calibration.network_weight, self.calibration.density_weight]
        )
        probabilities = (evidence @ weights).softmax(dim=1)
        return evidence[..., 0], probabilities, distance / self.calibration.reach

    def refine(self, fast: Tensor, logits: Tensor) -> Tensor:
        """Class probabilities (N, C), from those of `judge` and from the backbone's logits."""
        weights = [self.calibration.backbone_weight, self.calibration.fast_weight]
        return (second_opinions(fast, logits) @ logits.new_tensor(weights)).softmax(dim=1)

    def probabilities(self, features: Tensor, images: Sequence[Pixels] = ()) -> Tensor:
        """(N, C) from all that the expert has. Drawn features have no images for a backbone."""
        fast = self.judge(features)[1]
        return self.refine(fast, self.backbone.logits(images)) if self.backbone and images else fast


def second_opinions(fast: Tensor, logits: Tensor) -> Tensor:
    """Class evidence (N, C, 2) from a backbone's logits, and from the fast probabilities."""
    return torch.stack([ENTROPIC_SCALE * logits, fast.clamp(min=1e-30).log()], dim=2)
