"""The density router: Mahalanobis distance under the covariance that all tasks pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from expertbank.bank.statistics import ClassStatistics, squared_distances

DEGREES_OF_FREEDOM = 10


def log_likelihood(distances: Tensor, dimensions: int) -> Tensor:
    """Student's t log density, up to a constant, of squared Mahalanobis distances.

    A Gaussian grows surer the stranger an image is. These heavy tails make it less sure, which
    keeps confidence honest at a new site, and stops one image from outvoting a continuum.
    """
    exponent = (DEGREES_OF_FREEDOM + dimensions) / 2
    return -exponent * (distances.clamp(min=0) / DEGREES_OF_FREEDOM).log1p()


@dataclass(frozen=True, eq=False)
class Density:
    whitening: Tensor  # (D, D)
    centres: Tensor  # (C, D): every task's class means, whitened
    mean_noise: Tensor  # (C,): the squared distance that an estimated mean adds

    @classmethod
    def fit(cls, tasks: Sequence[ClassStatistics]) -> Self:
        """Tasks weigh equally in the pool, or a large one would set the metric for all."""
        pooled = tasks[0].covariance()
        for task in tasks[1:]:
            pooled += task.covariance()
        factor = torch.linalg.cholesky(pooled / len(tasks))
        identity = torch.eye(len(factor), dtype=factor.dtype)
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False).T
        precision = whitening @ whitening.T
        # tr(Σ_pooled⁻¹ Σ_task) / n_class
        mean_noise = [(precision * task.covariance()).sum() / task.counts for task in tasks]
        centres = torch.cat([task.means for task in tasks]).double() @ whitening
        return cls(whitening.float().contiguous(), centres.float(), torch.cat(mean_noise).float())

    def distances(self, features: Tensor) -> Tensor:
        """Unbiased squared distances (N, C) from (N, D) features to every class of every task."""
        return squared_distances(features @ self.whitening, self.centres) - self.mean_noise

    def evidence(self, features: Tensor, class_counts: Sequence[int]) -> Tensor:
        """Log likelihood (N, T) of each task's nearest class. Higher is likelier."""
        tasks = self.distances(features).split(list(class_counts), dim=1)
        nearest = torch.stack([task.amin(dim=1) for task in tasks], dim=1)
        return log_likelihood(nearest, features.shape[1])
