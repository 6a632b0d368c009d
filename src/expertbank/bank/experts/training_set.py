"""The features from which an expert learns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

CHUNK = 1024


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The features of a task's images and of their views. Only `rows` are learned from.

    The folds of a cross-validation differ only in `rows`, so that no features are copied for them.
    """

    features: Tensor  # (M, D)
    targets: Tensor  # (M,): indices into the task's classes
    groups: Tensor  # (M,): the same for one patient's or one video's images, and for their views
    is_view: Tensor  # (M,)
    rows: Tensor

    @classmethod
    def of(cls, features: Tensor, targets: Tensor, groups: Tensor | None = None) -> Self:
        """Make a set without views. Without `groups`, the images are independent."""
        rows = torch.arange(len(targets))
        return cls(features, targets, rows if groups is None else groups, rows < 0, rows)

    def where(self, mask: Tensor) -> Self:
        """Keep the rows for which a mask (M,) is true."""
        return replace(self, rows=self.rows[mask[self.rows]])

    def without_views(self) -> Self:
        return self.where(~self.is_view)

    def class_counts(self) -> Tensor:
        return self.targets[self.rows].bincount()

    def group_count(self) -> int:
        return len(self.groups[self.rows].unique())

    def chunks(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield features and targets, a bounded number of rows at a time."""
        for rows in self.rows.split(CHUNK):
            yield self.features[rows], self.targets[rows]


def floored_spread(features: Tensor) -> Tensor:
    """Return each feature's deviation (D,), with a floor, so no constant one is magnified."""
    spread = features.std(dim=0)
    return spread + 0.1 * spread.mean() + 1e-6
