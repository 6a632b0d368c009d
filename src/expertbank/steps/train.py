"""Trains one task's expert."""

from pathlib import Path

import pandas as pd
import torch

from expertbank import progress
from expertbank.bank import manifest, network, scale, storage
from expertbank.bank.bank import Bank
from expertbank.bank.calibration import Sample
from expertbank.bank.expert import Expert
from expertbank.bank.manifest import Task
from expertbank.bank.scale import Scale
from expertbank.bank.statistics import ClassStatistics
from expertbank.bank.trunk import Trunk
from expertbank.data.dataset import Dataset
from expertbank.errors import DataError, UsageError
from expertbank.settings import DEFAULT_TRUNK, TrunkSettings
from expertbank.steps import features as held_out
from expertbank.steps.request import Request


def train(request: Request, dataset: Path, parent: Path, features: Path, newcomer: Path) -> None:
    """Write the expert to `newcomer`, as a bank of one task that is not calibrated yet."""
    data, settings = Dataset.open(dataset), request.settings
    counts = data.counts().values()
    if len(counts) < 2 or any(count["train"] < 2 or count["val"] < 1 for count in counts):
        raise DataError(
            "Whatever the suite allows, training needs two classes, each with two training images "
            "and a validation image."
        )
    trunk = _trunk(settings.trunk, parent)
    task_scale = _scale(request, data.images, parent)
    task = Task(request.task, data.classes, data.digest, task_scale, settings.of_task())

    def embed(split: str) -> Sample:
        rows = data.images[data.images.split == split]
        images = progress.track(data.pixels(rows), f"Features of the {split} split", len(rows))
        targets = torch.tensor([task.classes.index(label) for label in rows.label]).long()
        return Sample(trunk.embed(images, len(rows), task.scale.size), targets)

    held_out.save({split: embed(split) for split in ("val", "test")}, features)
    training = embed("train")
    progress.stage("Training the expert")
    expert = Expert(
        task,
        network.fit(training.features, training.targets, settings.expert, settings.seed),
        ClassStatistics.fit(
            training.features, training.targets, settings.expert.images_per_direction
        ),
    )
    storage.save(Bank(trunk, [expert]), newcomer)


def _trunk(asked: TrunkSettings, parent: Path) -> Trunk:
    if not manifest.holds_bank(parent):
        return Trunk.pretrained(asked.name or DEFAULT_TRUNK, asked.weights)
    trunk = storage.load_trunk(parent)
    if asked.name not in (None, trunk.name):
        raise UsageError(
            f"The bank's trunk is {trunk.name}, and cannot become {asked.name}: its experts depend "
            "on it. Start another bank with --bank NAME."
        )
    return trunk


def _scale(request: Request, images: pd.DataFrame, parent: Path) -> Scale:
    side = scale.side_of(images.height.median(), images.width.median())
    if size := request.settings.trunk.size:
        return Scale(side, size)
    return scale.choose(side, [t.scale for t in manifest.tasks(parent) if t.name != request.task])
