"""The density router: Mahalanobis distance under the covariance that a domain's tasks pool."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from expertbank.bank.experts.statistics import ClassStatistics, log_likelihood, shrinkage_for


@dataclass(frozen=True, eq=False)
class Density:
    """All tasks' class means, in a space where their pooled covariance is the identity."""

    whitening: Tensor  # (D, D)
    centres: Tensor  # (C, D): every task's class means, whitened
    mean_noise: Tensor  # (C,): the squared distance that an estimated mean adds

    @classmethod
    def fit(cls, tasks: Sequence[ClassStatistics]) -> Self:
        """Pool the tasks' covariances with equal weights, so that no large task dominates.

        Together they rest on more patients than each alone, and so they need less shrinkage.
        """
        pooled_shrinkage = shrinkage_for(sum(task.groups for task in tasks))
        factors = [task.factors_under(task.shrinkage.minimum(pooled_shrinkage)) for task in tasks]
        pooled = torch.stack([diagonal for _, diagonal in factors]).sum(dim=0).diag()
        for directions, _ in factors:
            pooled.addmm_(directions.T, directions)
        factor = torch.linalg.cholesky(pooled.double() / len(tasks))
        identity = torch.eye(len(factor), dtype=factor.dtype)
        exact = torch.linalg.solve_triangular(factor, identity, upper=False).T
        whitening = exact.float().contiguous()
        precisions = whitening.square().sum(dim=1)
        mean_noise = [  # tr(Σ_pooled⁻¹ Σ_task) / n_class
            ((directions @ whitening).square().sum() + diagonal @ precisions) / task.counts
            for task, (directions, diagonal) in zip(tasks, factors, strict=True)
        ]
        centres = torch.cat([task.means for task in tasks]).double() @ exact
        return cls(whitening, centres.float(), torch.cat(mean_noise))

    def distances(self, features: Tensor) -> Tensor:
        """Return unbiased squared distances (N, C) from (N, D) features to every class."""
        # Features lie far from the origin, so float32 would lose the differences between them.
        whitened = (features @ self.whitening).double()
        return torch.cdist(whitened, self.centres.double()).square() - self.mean_noise

    def log_likelihoods(self, features: Tensor, committee_of: Tensor) -> Tensor:
        """Return the log likelihood (N, T) of each committee's nearest class."""
        distances = self.distances(features)
        nearest = distances.new_full((len(features), int(committee_of[-1]) + 1), torch.inf)
        nearest.scatter_reduce_(1, committee_of.expand_as(distances), distances, "amin")
        return log_likelihood(nearest, features.shape[1])
