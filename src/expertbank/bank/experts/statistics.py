"""What a task keeps of its features: class means, counts and a within-class covariance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from expertbank.bank.experts.training_set import CHUNK, TrainingSet

SHRINKAGE_RANGE = (0.001, 0.3)
SHRINKAGE_GROUPS = 600
IMAGES_PER_GROUP = 2
VARIANCE_FLOOR = 0.05
"""This share of the mean variance is added, as a feature that was constant may vary later."""
DEGREES_OF_FREEDOM = 10


def independent_images(images: int, groups: int) -> int:
    """Return the effective sample size: at most two images for each patient or video."""
    return min(images, IMAGES_PER_GROUP * groups)


def shrinkage_for(groups: int) -> Tensor:
    """Return how far to shrink a covariance that comes from so many patients, videos or images."""
    return torch.tensor((SHRINKAGE_GROUPS / max(groups, 1)) ** 2).clamp(*SHRINKAGE_RANGE)


def expected_density_weight(images: int) -> float:
    """Return the prior for the log likelihood's weight, which is lower for fewer images."""
    return min(0.0145 * math.cbrt(images), 0.35)


def log_likelihood(distances: Tensor, dimensions: int) -> Tensor:
    """Return Student's t log density, up to a constant, for squared Mahalanobis distances.

    A Gaussian grows surer the stranger an image is. These heavy tails make it less sure, which
    keeps confidence honest at a new site, and stops one image from outvoting a continuum.
    """
    exponent = (DEGREES_OF_FREEDOM + dimensions) / 2
    return -exponent * (distances.clamp(min=0) / DEGREES_OF_FREEDOM).log1p()


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """A Gaussian for each class, with the covariance `directions.T @ directions + diag(residual)`.

    A small task's full covariance would span its images, so only the leading directions are kept.
    """

    means: Tensor  # (C, D)
    counts: Tensor  # (C,)
    directions: Tensor  # (rank, D)
    residual: Tensor  # (D,)
    shrinkage: Tensor  # (): the share by which the covariance is drawn towards its diagonal
    groups: int = 0
    """The number of patients, videos or images, or 0 if it was not recorded."""

    @classmethod
    def fit(cls, training: TrainingSet, images_per_direction: int) -> Self:
        """Fit the statistics. Views widen the covariance, but add nothing to a mean or a count."""
        images, width = training.without_views(), training.features.shape[1]
        counts, groups = images.class_counts(), images.group_count()
        means = torch.zeros(len(counts), width, dtype=torch.float64)
        for features, classes in images.chunks():
            means.index_add_(0, classes, features.double() / counts[classes, None])
        scatter = torch.zeros(width, width, dtype=torch.float64)
        for features, classes in training.chunks():
            centred = (features - means[classes]).float()
            scatter += centred.T @ centred
        covariance = scatter / max(len(training.rows) - len(counts), 1)
        rank = independent_images(len(images.rows), groups) // images_per_direction
        directions, residual = _leading_directions(covariance, rank)
        factors = directions.float().contiguous(), residual.float()
        return cls(means.float(), counts, *factors, shrinkage_for(groups), groups)

    @classmethod
    def merge(cls, batches: Sequence[Self], columns: Sequence[Tensor]) -> Self:
        """Return the statistics of all batches together. `columns` number each batch's classes.

        The covariance is the scatter within the batches, plus that between their means of a class.
        """
        classes = torch.cat(list(columns))
        sizes, centres = (torch.cat([getattr(b, k) for b in batches]) for k in ("counts", "means"))
        counts = classes.bincount(sizes).long()
        means = centres.new_zeros(len(counts), centres.shape[1])
        means.index_add_(0, classes, centres * (sizes / counts[classes])[:, None])

        shares = [(batch, batch.counts.sum() / counts.sum()) for batch in batches]
        within = [share.sqrt() * batch.directions for batch, share in shares]
        between = (sizes / counts.sum()).sqrt()[:, None] * (centres - means[classes])
        directions = torch.cat([*within, between])
        if len(directions) > directions.shape[1]:
            directions = _in_fewer_rows(directions)
        residual = torch.stack([share * batch.residual for batch, share in shares]).sum(dim=0)
        groups = sum(batch.groups for batch in batches)
        shrinkage = min(shrinkage_for(groups), *(batch.shrinkage for batch in batches))
        return cls(means, counts, directions, residual, shrinkage, groups)

    @cached_property
    def covariance_factors(self) -> tuple[Tensor, Tensor]:
        """U (rank, D) and d (D,), for which the shrunk covariance is UᵀU + diag(d)."""
        return self.factors_under(self.shrinkage)

    def factors_under(self, shrinkage: Tensor) -> tuple[Tensor, Tensor]:
        kept, variances = 1 - shrinkage, self.directions.square().sum(dim=0) + self.residual
        return kept.sqrt() * self.directions, kept * self.residual + shrinkage * _floored(variances)

    def from_column(self, first: int) -> Self:
        """Return the statistics of the features from `first` on."""
        parts = {
            name: getattr(self, name)[..., first:] for name in ("means", "directions", "residual")
        }
        return replace(self, **parts)

    def distances(self, features: Tensor) -> Tensor:
        """Return squared Mahalanobis distances (N, C) to the means, under this covariance."""
        return self._metric.distances(*self._metric.measure(features))

    def distances_and_spans(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return `distances`, and their parts (N, C) along the differences between the means."""
        lengths, products = self._metric.measure(features)
        return self._metric.distances(lengths, products), self._metric.within_span(products)

    def squared_lengths(self, offsets: Tensor) -> Tensor:
        """Return the squared Mahalanobis lengths (N,) of differences between features."""
        return self.distances(offsets + self.means[0])[:, 0]

    def draw(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Draw features (count, D) that stand in for the task's images, with their classes."""
        directions, diagonal = self.covariance_factors
        targets = torch.multinomial(self.counts.double(), count, True, generator=generator)
        along, across = (
            torch.randn(count, len(each), generator=generator) for each in self.covariance_factors
        )
        return self.means[targets] + along @ directions + across * diagonal.sqrt(), targets

    @cached_property
    def _metric(self) -> "_Metric":
        return _Metric(self.means, *self.covariance_factors)


class _Metric:
    """Computes Mahalanobis distances by Woodbury's identity, in time that follows the rank.

    With z = x / √d and W = U / √d, xᵀΣ⁻¹x = |z|² - |Vz|², where V = chol(I + WWᵀ)⁻¹ W.
    """

    def __init__(self, means: Tensor, directions: Tensor, diagonal: Tensor) -> None:
        self._origin, self._scale = means.mean(dim=0), diagonal.rsqrt()
        scaled = (directions * self._scale).double()
        factor = torch.linalg.cholesky(torch.eye(len(scaled)) + scaled @ scaled.T)
        explained = torch.linalg.solve_triangular(factor, scaled, upper=False)
        centres = ((means - self._origin) * self._scale).double()
        pulls = centres - centres @ explained.T @ explained
        self._rank, self._axes = len(explained), torch.cat([explained, pulls]).float()
        self._products = pulls @ centres.T
        self._offsets = self._products.diag()

    def measure(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return each point's squared length (N,), and its products (N, C) with the means."""
        lengths, products = [], []
        for chunk in features.split(CHUNK):
            points = (chunk - self._origin).mul_(self._scale)
            explained, own = (points @ self._axes.T).tensor_split([self._rank], dim=1)
            # This difference loses digits in float32, but by the same amount for every class.
            lengths.append(points.norm(dim=1).square() - explained.norm(dim=1).square())
            products.append(own.double())
        return torch.cat(lengths).double(), torch.cat(products)

    def distances(self, lengths: Tensor, products: Tensor) -> Tensor:
        distances: Tensor = lengths[:, None] - 2 * products + self._offsets
        return distances

    def within_span(self, products: Tensor) -> Tensor:
        """A point's products b with the means give its squared length in their span, bᵀG⁺b."""
        lengths = ((products @ self._inverse_products) * products).sum(dim=1)
        return self.distances(lengths, products).clamp(min=0)

    @cached_property
    def _inverse_products(self) -> Tensor:
        inverse: Tensor = torch.linalg.pinv(self._products, rtol=1e-6, hermitian=True)
        return inverse


def _leading_directions(covariance: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Return the correlation matrix's `rank` leading directions, and the variance they leave."""
    deviation = _floored(covariance.diag()).sqrt()
    strengths, axes = torch.linalg.eigh((covariance / deviation.outer(deviation)).float())
    directions = (axes * strengths.clamp(min=0).sqrt()).T.flip(0)[:rank] * deviation
    return directions, (covariance.diag() - directions.square().sum(0)).clamp(min=0)


def _in_fewer_rows(directions: Tensor) -> Tensor:
    """Return (D, D) directions that give the same covariance as more than D do."""
    covariance = directions.double().T @ directions.double()
    covariance.diagonal().add_(1e-10 * covariance.diagonal().mean() + 1e-30)  # It may be singular.
    factor: Tensor = torch.linalg.cholesky(covariance, upper=True)
    return factor.float()


def _floored(variances: Tensor) -> Tensor:
    return variances + VARIANCE_FLOOR * variances.mean() + 1e-8
