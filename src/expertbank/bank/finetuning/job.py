"""Describes one fine-tuning. This module does not import torch."""

from dataclasses import dataclass
from typing import Literal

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
