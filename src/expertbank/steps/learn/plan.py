"""Decides the trunk, the input size, any fine-tuning and the shards, before any network runs."""

import math
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from expertbank import __version__, progress, records
from expertbank.bank import input_size, recipes
from expertbank.bank.finetuning.job import Job
from expertbank.bank.input_size import InputSize
from expertbank.bank.storage import manifest
from expertbank.bank.storage.layout import domains_by_task
from expertbank.bank.storage.serialization import load_trunk, save_trunk
from expertbank.bank.task import Task
from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples
from expertbank.errors import DataError
from expertbank.settings import Settings
from expertbank.steps.learn import names
from expertbank.steps.learn.choose_trunk import advise_on, new_trunk
from expertbank.steps.request import LearnRequest
from expertbank.steps.room import require_room
from expertbank.steps.workspace import Workspace

PLAN, TRUNK = "plan.json", "trunk"


@dataclass(frozen=True)
class Plan:
    """What the steps that compute features and train need to know."""

    task: Task
    settings: Settings
    backbone: Job | None
    shards: int
    """The number of parts in which the features of the images and their views are computed."""
    cache_key: str
    """A digest of all that decides the expert."""
    checkpoints: str
    error_file: str | None

    @classmethod
    def read(cls, work: Workspace) -> Self:
        return records.read(cls, work.features / PLAN)


def plan(request: LearnRequest, parent: Path, work: Workspace, sibling: Path | None = None) -> Plan:
    """Write the plan. Without a parent, the trunk is that of the bank `sibling`, or a new one."""
    data, settings = Dataset.open(work.dataset), request.settings
    _require_folds(data, examples := Examples.of(data, settings))
    recipe, scale = recipes.RECIPES[settings.recipe], _scale(request, data, parent, work)
    domain = names.named_domain(request, data)
    recorded, scaling = recipe.record(settings), data.origin.scaling
    task = Task(request.task, data.classes, data.digest, scale, recorded, domain, scaling)
    held = {each.name: each for each in manifest.tasks(parent)}
    if held.pop(task.name, None):
        progress.announce(f"The new expert will replace the champion's for {task.name}")
    recipes.require_compatible(task, held.values())
    if backbone := recipe.backbone_job(task, settings):
        from expertbank.bank import networks

        networks.require_known(backbone.design.name)
        _require_validation_split(data)

    if existing := parent if manifest.holds_bank(parent) else sibling:
        advise_on(trunk := load_trunk(existing), scale.side)
    else:
        trunk = new_trunk(settings.trunk, _side_of_first_task(request, work))
    save_trunk(trunk, work.features / TRUNK)
    if not existing:  # Only now is it known how large the bank will be.
        require_room(request, work.features / TRUNK)
    shards = math.ceil(len(examples) / settings.data.images_per_shard)
    cache_key = records.digest([__version__, asdict(task), manifest.read(work.features / TRUNK)])
    checkpoints = request.checkpoints or str(work.features / "checkpoints")
    made = Plan(task, settings, backbone, shards, cache_key, checkpoints, request.error_file)
    records.write(made, work.features / PLAN)
    return made


def _require_folds(data: Dataset, examples: Examples) -> None:
    folds = examples.rows.groupby("label").fold.nunique()
    if not data.classes or (folds >= 2).sum() < len(data.classes):
        raise DataError(
            "Whatever the suite allows, training needs two patients, videos or images of each "
            "class outside the test split.",
            anonymous=True,
        )


def _require_validation_split(data: Dataset) -> None:
    if any(count["train"] < 2 or count["val"] < 1 for count in data.counts().values()):
        raise DataError(
            "Fine-tuning needs two training images and a validation image of each class. Give the "
            "splits in a table, or use --recipe fast.",
            anonymous=True,
        )


def _side_of_first_task(request: LearnRequest, work: Workspace) -> int:
    """In a backfill, all tasks get the trunk that the first would have chosen by itself."""
    datasets = (Dataset.open(work.beside(name).dataset) for name in request.earlier)
    first = next((each for each in datasets if each.classes), None) or Dataset.open(work.dataset)
    return input_size.side_of(*first.median_shape)


def _scale(request: LearnRequest, data: Dataset, parent: Path, work: Workspace) -> InputSize:
    """Return the task's scale. It has its domain's size, if that domain is named and has tasks."""
    side, domain = input_size.side_of(*data.median_shape), names.known_domain(request, data, parent)
    peers = [task.scale for task in names.others_in_domain(request, data, parent)]
    if size := request.settings.trunk.size:
        input_size.require_same(str(domain), InputSize(side, size), peers)
        return InputSize(side, size)
    if domain is None:
        held, scales = domains_by_task(parent), defaultdict(list)
        for task in manifest.tasks(parent):
            scales[held[task.name]].append(task.scale)
        return input_size.choose(side, scales.values())
    for earlier in (Dataset.open(work.beside(name).dataset) for name in request.earlier):
        if (
            earlier.classes
            and (names.named_domain(request, earlier) or "").casefold() == domain.casefold()
        ):
            peers.append(input_size.choose(input_size.side_of(*earlier.median_shape)))
    return InputSize(side, peers[0].size) if peers else input_size.choose(side)
