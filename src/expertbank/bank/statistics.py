"""What a task keeps of its features: class means, counts and a within-class covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

CHUNK = 1024
SHRINKAGE_RANGE = (0.001, 0.3)
SHRINKAGE_GROUPS = 180
IMAGES_PER_GROUP = 2  # At most, or a few videos' many frames would earn directions that span them.
VARIANCE_FLOOR = 0.05  # Of the mean variance: a channel silent in training may yet fire.


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """One Gaussian a class, all with the covariance `directions.T @ directions + diag(residual)`.

    A small task's full covariance would span its very images, so only the leading directions stay.
    """

    means: Tensor  # (C, D)
    counts: Tensor  # (C,)
    directions: Tensor  # (rank, D)
    residual: Tensor  # (D,)
    shrinkage: Tensor  # (): the share by which the covariance is drawn towards its diagonal

    @classmethod
    def fit(
        cls, features: Tensor, targets: Tensor, images_per_direction: int, groups: int | None = None
    ) -> Self:
        """`groups` counts independent patients or videos, where images are not all independent."""
        counts = targets.bincount()
        chunks = list(zip(features.split(CHUNK), targets.split(CHUNK), strict=True))
        means = torch.zeros(len(counts), features.shape[1], dtype=torch.float64)
        for rows, classes in chunks:
            means.index_add_(0, classes, rows.double() / counts[classes, None])
        scatter = torch.zeros(features.shape[1], features.shape[1], dtype=torch.float64)
        for rows, classes in chunks:
            centred = rows - means[classes]
            scatter.addmm_(centred.T, centred)
        covariance = scatter / max(len(features) - len(counts), 1)
        groups = groups or len(features)
        rank = min(len(features), IMAGES_PER_GROUP * groups) // images_per_direction
        directions, residual = _cut(covariance, rank)
        shrinkage = torch.tensor((SHRINKAGE_GROUPS / groups) ** 2).clamp(*SHRINKAGE_RANGE)
        return cls(
            means.float(), counts, directions.float().contiguous(), residual.float(), shrinkage
        )

    def covariance(self) -> Tensor:
        """(D, D) in float64, shrunk."""
        directions = self.directions.double()
        covariance = directions.T @ directions + self.residual.diag()
        return covariance.lerp(_floored(covariance.diag()).diag(), float(self.shrinkage))

    def distances(self, features: Tensor) -> Tensor:
        """Squared Mahalanobis distances (N, C) to the class means, under the task's own spread."""
        centres = self._whiten(self.means)
        chunks = features.split(CHUNK)
        return torch.cat([squared_distances(self._whiten(chunk), centres) for chunk in chunks])

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Features (count, D) that stand in for the task's images, and their class indices."""
        targets = torch.multinomial(self.counts.double(), count, True, generator=generator)
        noise = torch.randn(count, len(self.residual), generator=generator)
        return self.means[targets] + noise @ self._factor.T, targets

    def _whiten(self, features: Tensor) -> Tensor:
        whitened: Tensor = torch.linalg.solve_triangular(
            self._factor.T, features, upper=True, left=False
        )
        return whitened

    @cached_property
    def _factor(self) -> Tensor:
        factor: Tensor = torch.linalg.cholesky(self.covariance()).float()
        return factor


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    """(N, D) and (C, D) -> (N, C), in float64 because whitened points lie far from the origin."""
    return torch.cdist(points.double(), centres.double()).square()


def _cut(covariance: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The `rank` leading directions of the correlation matrix, and the variance they leave."""
    deviation = _floored(covariance.diag()).sqrt()
    strengths, axes = torch.linalg.eigh(covariance / deviation.outer(deviation))
    directions = (axes * strengths.clamp(min=0).sqrt()).T.flip(0)[:rank] * deviation
    return directions, (covariance.diag() - directions.square().sum(0)).clamp(min=0)


def _floored(variances: Tensor) -> Tensor:
    return variances + VARIANCE_FLOOR * variances.mean() + 1e-8
