"""How far a sample's mean may lie from the true one, as a patient's images are not independent."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

STANDARD_ERRORS = 2
"""A difference within this many standard errors counts as noise."""


@dataclass(frozen=True, eq=False)
class MeanNoise:
    """The covariance V of the mean of (N, D) values, estimated from their groups."""

    deviations: Tensor  # (groups, D): V is the sum of their outer products

    @classmethod
    def of(cls, values: Tensor, groups: Tensor) -> Self:
        """`groups` (N,) numbers each row's patient or video. At least two groups are needed."""
        members, centred = groups.unique(return_inverse=True)[1], values - values.mean(dim=0)
        shares = members.bincount() / len(values)
        sums = centred.new_zeros(len(shares), values.shape[1]).index_add_(0, members, centred)
        # Centring took a share of each group's deviation away.
        return cls(sums.double() / len(values) / (1 - shares).clamp(min=1e-9).sqrt()[:, None])

    @property
    def total(self) -> float:
        """tr(V): the squared distance that chance adds, on average."""
        return float(self.deviations.square().sum())

    @property
    def total_of_square(self) -> float:
        """tr(V²), estimated from pairs of different groups."""
        rows = self.deviations
        products = rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows
        return float(products.square().sum() - rows.square().sum(dim=1).square().sum())

    def along(self, directions: Tensor) -> Tensor:
        """Return dᵀVd for each row d of (M, D) directions."""
        return (directions.double() @ self.deviations.T).square().sum(dim=1)


def standard_error(values: Tensor, groups: Tensor) -> float:
    """Return the standard error of the mean of (N,) values. A single group leaves it unknown."""
    if len(groups.unique()) < 2:
        return torch.inf
    return float(MeanNoise.of(values.double()[:, None], groups).total ** 0.5)
