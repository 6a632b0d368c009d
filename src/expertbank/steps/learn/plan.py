"""Settles the trunk, the input size and the shards, before any image is seen."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from expertbank import __version__, progress, records
from expertbank.bank import input_size
from expertbank.bank.input_size import Scale
from expertbank.bank.storage import manifest, serialization
from expertbank.bank.storage.manifest import Task
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data.dataset import Dataset
from expertbank.errors import DataError, UsageError
from expertbank.settings import DEFAULT_TRUNK, Settings, TrunkSettings
from expertbank.steps.request import Request

PLAN, TRUNK = "plan.json", "trunk"


@dataclass(frozen=True)
class Plan:
    task: Task
    settings: Settings
    shards: int
    """Of the training split."""
    content: str
    """A digest of all that decides the expert, and so a key under which to cache it."""
    checkpoints: str
    error_file: str | None

    @classmethod
    def read(cls, features: Path) -> Self:
        return records.read(cls, features / PLAN)


def plan(request: Request, dataset: Path, parent: Path, features: Path) -> Plan:
    data, settings = Dataset.open(dataset), request.settings
    counts = data.counts().values()
    if len(counts) < 2 or any(count["train"] < 2 or count["val"] < 1 for count in counts):
        raise DataError(
            "Whatever the suite allows, training needs two classes, each with two training images "
            "and a validation image."
        )
    task_scale = _scale(request, data.images, parent)
    task = Task(request.task, data.classes, data.digest, task_scale, settings.of_task())
    if task.name in (held.name for held in manifest.tasks(parent)):
        progress.stage(f"The new expert will replace the champion's for {task.name}")
    others = [other for other in manifest.tasks(parent) if other.name != task.name]
    manifest.require_one_kind([*others, task])
    if settings.recipe != "fast":
        from expertbank.bank import networks

        networks.require_known(settings.backbone.network(settings.recipe))
    serialization.save_trunk(_trunk(settings.trunk, parent), features / TRUNK)
    shards = math.ceil(sum(count["train"] for count in counts) / settings.data.images_per_shard)
    decisive = [__version__, asdict(task), manifest.read(features / TRUNK)]
    checkpoints = request.checkpoints or str(features / "checkpoints")
    made = Plan(task, settings, shards, records.digest(decisive), checkpoints, request.error_file)
    records.write(made, features / PLAN)
    return made


def _trunk(asked: TrunkSettings, parent: Path) -> Trunk:
    if not manifest.holds_bank(parent):
        name = asked.name or DEFAULT_TRUNK
        # Only of the default trunk is it known that int8 costs no accuracy.
        is_default = name in (DEFAULT_TRUNK, DEFAULT_TRUNK.partition(".")[0])
        precision = asked.precision or ("int8" if is_default else "float32")
        return Trunk.pretrained(name, asked.weights, precision)
    trunk = serialization.load_trunk(parent)
    for held, wanted in ((trunk.name, asked.name), (trunk.precision, asked.precision)):
        if wanted not in (None, held):
            raise UsageError(
                f"The bank's trunk is {held}, and cannot become {wanted}: its experts depend on "
                "it. Start another bank with --bank NAME."
            )
    return trunk


def _scale(request: Request, images: pd.DataFrame, parent: Path) -> Scale:
    side = input_size.side_of(images.height.median(), images.width.median())
    if size := request.settings.trunk.size:
        return Scale(side, size)
    return input_size.choose(
        side, [t.scale for t in manifest.tasks(parent) if t.name != request.task]
    )
