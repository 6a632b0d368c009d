"""A recipe says how a task's expert is trained, and how images are routed to it.

Other code calls a recipe's methods, and never asks which recipe it has. Importing this module does
not import torch, so that a run with nothing new to learn ends quickly.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from expertbank.bank.finetuning.job import Design, HeadKind, Job, Schedule, augmentation_without
from expertbank.bank.routing.rule import RoutingRule
from expertbank.bank.task import Task
from expertbank.errors import UsageError
from expertbank.settings import BackboneSettings, RecipeName, Settings

if TYPE_CHECKING:
    from torch import Tensor

    from expertbank.bank.experts.expert import Expert, ExpertOutput
    from expertbank.pixels import Pixels


class Recipe:
    """What all recipes share: every expert has a small network and statistics on the features."""

    name: RecipeName
    routing = RoutingRule()
    shares_a_bank = True
    """Whether its experts may be in one bank with those of other recipes."""
    calibrates_on_old_images = False
    """Whether the search for α and β needs old images, as drawn features cannot stand in."""
    backbone_priors = (0.15, 0.85)
    """The weights that calibration expects for a backbone, and for the rest of its expert."""

    def record(self, settings: Settings) -> dict[str, Any]:
        """Return the settings that decide a task's expert, as the bank stores them."""
        return {
            "seed": settings.seed,
            "recipe": self.name,
            "trunk": {"size": settings.trunk.size},
            "expert": asdict(settings.expert),
            "views": asdict(settings.views) | {"without": sorted(set(settings.views.without))},
            "data": asdict(settings.data),
        }

    def backbone_job(self, task: Task, settings: Settings) -> Job | None:
        """Return the fine-tuning that gives the task's expert its backbone, if it gets one."""
        return None

    def before_routing(
        self, expert: Expert, features: Tensor, images: Sequence[Pixels]
    ) -> ExpertOutput:
        """Run the part of an expert that the choice of task depends on."""
        return expert.run(features)

    def after_routing(
        self, expert: Expert, probabilities: Tensor, images: Sequence[Pixels]
    ) -> Tensor:
        """Run the rest of an expert on the images that were routed to it.

        It takes the class probabilities (N, C) from before routing, and returns the final ones.
        """
        return probabilities


class Fast(Recipe):
    """The small network and the statistics are the whole expert."""

    name: RecipeName = "fast"


class BackboneRecipe(Recipe):
    """A recipe that also fine-tunes a whole network. These attributes are its defaults."""

    network: str
    head: HeadKind = "dismax"
    epochs: int
    patience: int
    departs_from_paper: bool
    """Whether the backbone trains on views, and on all classes equally often."""

    def record(self, settings: Settings) -> dict[str, Any]:
        return super().record(settings) | {"backbone": record_backbone(settings.backbone)}

    def backbone_job(self, task: Task, settings: Settings) -> Job | None:
        """A task of one class gets no backbone, as that would have nothing to tell apart."""
        size, classes = task.scale.size, len(task.classes)
        return self.job(settings, size, classes, self.head) if classes > 1 else None

    def job(self, settings: Settings, size: int, classes: int, head: HeadKind) -> Job:
        """Describe a fine-tuning, with this recipe's defaults for what the settings leave open."""
        asked = settings.backbone
        design = Design(asked.name or self.network, asked.size or size, classes, head)
        schedule = Schedule(
            asked.epochs or self.epochs,
            self.patience if asked.patience is None else asked.patience,
            asked.learning_rate,
            asked.batch,
            augmentation_without(settings.views.without, asked.augmentation),
            views=settings.views.kinds if self.departs_from_paper else (),
            even_classes=self.departs_from_paper,
        )
        return Job(design, asked.weights, schedule, settings.seed)


class Finetune(BackboneRecipe):
    """The small network and the statistics route, and then the backbone helps to label."""

    name: RecipeName = "finetune"
    network = "resnet18.a1_in1k"
    epochs, patience = 12, 4
    departs_from_paper = True

    def after_routing(
        self, expert: Expert, probabilities: Tensor, images: Sequence[Pixels]
    ) -> Tensor:
        return expert.run_backbone(probabilities, images)


class Paper(BackboneRecipe):
    """CTP as published: every backbone sees every image, and the noise region alone routes."""

    name: RecipeName = "paper"
    network = "resnet50.a1_in1k"
    epochs, patience = 64, 0
    departs_from_paper = False
    routing = RoutingRule(
        default_router="noise-region",
        finds_domains=False,
        merges_batches=False,
        has_routing_network=False,
        picks_task_first=True,
        leaves_continuum_above=math.inf,
    )
    shares_a_bank = False
    calibrates_on_old_images = True
    backbone_priors = (1.0, 0.0)

    def before_routing(
        self, expert: Expert, features: Tensor, images: Sequence[Pixels]
    ) -> ExpertOutput:
        output = expert.run(features)
        if not (expert.backbone and images):
            return output
        logits = expert.backbone.logits(images)
        return replace(
            output, logits=logits, probabilities=expert.combine(output.probabilities, logits)
        )

    def backbone_job(self, task: Task, settings: Settings) -> Job | None:
        if len(task.classes) == 1:
            raise UsageError(
                f"The {self.name} recipe needs two classes in a task. Use fast or finetune.",
                anonymous=True,
            )
        return super().backbone_job(task, settings)


class PaperCrossEntropy(Paper):
    """The paper's CTP-CE, which has a linear head in place of DisMax."""

    name: RecipeName = "paper-ce"
    head: HeadKind = "linear"


RECIPES = {each.name: each for each in (Fast(), Finetune(), Paper(), PaperCrossEntropy())}


def recipe_of(task: Task) -> Recipe:
    return RECIPES[task.restored_settings().recipe]


def require_compatible(new: Task, held: Iterable[Task]) -> None:
    """Refuse a task whose logits the noise region could not compare with those of the others."""
    ours = recipe_of(new)
    for old in held:
        theirs = recipe_of(old)
        if ours is not theirs and not (ours.shares_a_bank and theirs.shares_a_bank):
            raise UsageError(
                f"A {ours.name} expert cannot share a bank with {old.name}, a {theirs.name} "
                f"expert. Pass --recipe {theirs.name}, or start another bank with --bank NAME.",
                anonymous=True,
            )


def record_backbone(settings: BackboneSettings) -> dict[str, Any]:
    """Return the settings as plain values, with the weights file's digest in place of its path."""
    weights = None
    if settings.weights:
        if not Path(settings.weights).is_file():
            message = f"backbone.weights {settings.weights!r} is not a file."
            raise UsageError(message, anonymous=True)
        with open(settings.weights, "rb") as file:
            weights = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    return asdict(settings) | {"weights": weights, "augmentation": list(settings.augmentation)}
