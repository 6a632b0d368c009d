"""Describes one fine-tuning. This module does not import torch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from expertbank.settings import Augmentation, ChangeKind

HeadKind = Literal["dismax", "linear"]


@dataclass(frozen=True)
class Design:
    """A network's architecture: its name in timm or torchvision, its input size and its head."""

    name: str
    size: int
    classes: int
    head: HeadKind = "dismax"


@dataclass(frozen=True)
class Schedule:
    epochs: int
    patience: int
    learning_rate: float
    batch: int
    augmentation: tuple[Augmentation, ...]
    views: tuple[ChangeKind, ...] = ()
    even_classes: bool = False


@dataclass(frozen=True)
class Job:
    design: Design
    weights: str | None
    """A local file of pretrained weights, in place of the download."""
    schedule: Schedule
    seed: int

    def without_views(self, kinds: Collection[ChangeKind]) -> Self:
        """Leave out some kinds of change. A job that has no views, as the paper's, stays so."""
        if not self.schedule.views:
            return self
        views = tuple(each for each in self.schedule.views if each not in kinds)
        augmentation = augmentation_without(kinds, self.schedule.augmentation)
        schedule = replace(self.schedule, views=views, augmentation=augmentation)
        return replace(self, schedule=schedule)


def augmentation_without(
    kinds: Collection[ChangeKind], asked: Sequence[Augmentation]
) -> tuple[Augmentation, ...]:
    """Return a backbone's own augmentation, less any that makes one of these kinds of change."""
    changes = {"crop": {"crop"}, "colour": {"tone", "contrast", "colour"}}
    return tuple(each for each in asked if changes.get(each, set()).isdisjoint(kinds))
