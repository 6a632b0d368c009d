"""Decides the trunk, the input size, any fine-tuning and the shards, before any network runs."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from expertbank import __version__, progress, records
from expertbank.bank import input_size, recipes
from expertbank.bank.finetuning.job import Job
from expertbank.bank.input_size import Scale
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_trunk, save_trunk
from expertbank.bank.task import Task
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data.dataset import Dataset
from expertbank.errors import DataError
from expertbank.settings import DEFAULT_TRUNK, Settings, TrunkSettings
from expertbank.steps.learn.validate import is_learned
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace

PLAN, TRUNK = "plan.json", "trunk"


@dataclass(frozen=True)
class Plan:
    """What the steps that compute features and train need to know."""

    task: Task
    settings: Settings
    backbone: Job | None
    shards: int
    """The number of parts in which the training split's features are computed."""
    cache_key: str
    """A digest of all that decides the expert."""
    checkpoints: str
    error_file: str | None

    @classmethod
    def read(cls, work: Workspace) -> Self:
        return records.read(cls, work.features / PLAN)


def plan(request: LearnRequest, parent: Path, work: Workspace) -> Plan:
    data, settings = Dataset.open(work.dataset), request.settings
    counts = data.counts().values()
    if len(counts) < 2 or any(count["train"] < 2 or count["val"] < 1 for count in counts):
        raise DataError(
            "Whatever the suite allows, training needs two classes, each with two training images "
            "and a validation image.",
            anonymous=True,
        )
    recipe, scale = recipes.RECIPES[settings.recipe], _scale(request, data, parent, work)
    task = Task(request.task, data.classes, data.digest, scale, recipe.record(settings))
    held = {each.name: each for each in manifest.tasks(parent)}
    if held.pop(task.name, None):
        progress.announce(f"The new expert will replace the champion's for {task.name}")
    recipes.require_compatible(task, held.values())
    if backbone := recipe.backbone_job(task, settings):
        from expertbank.bank import networks

        networks.require_known(backbone.design.name)

    trunk = load_trunk(parent) if manifest.holds_bank(parent) else _new_trunk(settings.trunk)
    save_trunk(trunk, work.features / TRUNK)
    shards = math.ceil(sum(count["train"] for count in counts) / settings.data.images_per_shard)
    cache_key = records.digest([__version__, asdict(task), manifest.read(work.features / TRUNK)])
    checkpoints = request.checkpoints or str(work.features / "checkpoints")
    made = Plan(task, settings, backbone, shards, cache_key, checkpoints, request.error_file)
    records.write(made, work.features / PLAN)
    return made


def _new_trunk(asked: TrunkSettings) -> Trunk:
    name = asked.name or DEFAULT_TRUNK
    # What int8 costs in accuracy has been measured for the default trunk alone.
    is_default = name in (DEFAULT_TRUNK, DEFAULT_TRUNK.partition(".")[0])
    precision = asked.precision or ("int8" if is_default else "float32")
    return Trunk.pretrained(name, asked.weights, precision)


def _scale(request: LearnRequest, data: Dataset, parent: Path, work: Workspace) -> Scale:
    """Choose the task's scale as if the earlier tasks of its backfill had been learned already."""
    scales = {task.name: task.scale for task in manifest.tasks(parent)}

    def choose(name: str, images: Dataset) -> Scale:
        side = input_size.side_of(*images.median_shape)
        if size := request.settings.trunk.size:
            return Scale(side, size)
        return input_size.choose(side, [scales[other] for other in scales if other != name])

    for name in request.earlier:
        earlier = Dataset.open(work.beside(name).dataset)
        if earlier.classes and not is_learned(name, earlier.digest, request.settings, parent):
            scales[name] = choose(name, earlier)
    return choose(request.task, data)
