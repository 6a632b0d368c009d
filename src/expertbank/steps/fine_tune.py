"""Trains a whole network on a task: an expert's backbone, or Adaptify's auxiliary model."""

from pathlib import Path

import torch

from expertbank import progress
from expertbank.bank.finetuning import training as finetuning
from expertbank.bank.finetuning.augmentation import Examples
from expertbank.bank.finetuning.backbone import Backbone, Design, Head
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.data.dataset import Dataset
from expertbank.settings import Schedule
from expertbank.steps.learn.plan import Plan


def as_planned(plan: Plan, data: Dataset) -> Backbone:
    recipe, asked = plan.settings.recipe, plan.settings.backbone
    head: Head = "linear" if recipe == "paper-ce" else "dismax"
    size = asked.size or plan.task.scale.size
    design = Design(asked.network(recipe), size, len(plan.task.classes), head)
    checkpoint = Checkpoint(Path(plan.checkpoints), plan.content)
    return fine_tune(
        design, asked.weights, asked.schedule(recipe), data, plan.settings.seed, checkpoint
    )


def fine_tune(
    design: Design,
    weights: str | None,
    schedule: Schedule,
    data: Dataset,
    seed: int,
    checkpoint: Checkpoint,
) -> Backbone:
    """Train a pretrained network on a task's training split."""
    progress.stage(f"Fine-tuning {design.name} at {design.size} px")
    training, validation = (
        Examples(data.pixels(rows), torch.tensor(data.targets(rows)))
        for rows in map(data.split, ("train", "val"))
    )
    classifier = Classifier.pretrained(design, weights, seed)
    return finetuning.fit(
        classifier, training, validation, schedule, seed, checkpoint, progress.stage
    )
