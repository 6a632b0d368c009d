"""Computes features, a part at a time: the test split, or a shard of what the expert learns."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from expertbank import progress
from expertbank.bank.experts.expert import Sample
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.storage.serialization import load_trunk
from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples
from expertbank.files import atomic_write
from expertbank.pixels import select
from expertbank.steps.learn.plan import TRUNK, Plan
from expertbank.steps.workspace import Workspace

TEST, SHARD = "test", "shard-"
ANALYSING = "Analysing the images, and copies of them as other scanners might give them"


def parts(plan: Plan) -> list[str]:
    """Return the parts, which can be computed side by side."""
    return [*_shards(plan), TEST]


def embed(work: Workspace, part: str) -> None:
    plan, data = Plan.read(work), Dataset.open(work.dataset)
    if part == TEST:
        pixels, title = data.pixels(data.split(TEST)), "Analysing the test images"
    else:
        shard, size = int(part.removeprefix(SHARD)), plan.settings.data.images_per_shard
        examples, title = Examples.of(data, plan.settings), ANALYSING
        pixels = select(examples, range(len(examples))[shard * size :][:size])
        title += f", part {shard + 1} of {plan.shards}" if plan.shards > 1 else ""
    trunk = load_trunk(work.features / TRUNK)
    images = progress.track(pixels, title, len(pixels)) if pixels else ()
    features = trunk.embed(images, len(pixels), plan.task.scale.size)
    with atomic_write(_file(work, part)) as draft:
        safetensors.torch.save_file({"features": features}, draft)


def load_training_set(work: Workspace, examples: Examples) -> TrainingSet:
    """Join the shards in place, so that the features are never in memory twice."""
    plan, features, done = Plan.read(work), torch.empty(0), 0
    for shard in (_load(work, name) for name in _shards(plan)):
        features = features if done else shard.new_empty(len(examples), shard.shape[1])
        features[done : (done := done + len(shard))] = shard
    return training_set(examples, features)


def training_set(examples: Examples, features: Tensor) -> TrainingSet:
    rows = examples.rows
    targets, groups = (
        torch.tensor(each.factorize(sort=True)[0]) for each in (rows.label, rows.group)
    )
    is_view = torch.tensor(rows.view.to_numpy()) > 0
    return TrainingSet(features, targets, groups, is_view, torch.arange(len(rows)))


def load_test(work: Workspace) -> Sample:
    images, targets = Dataset.open(work.dataset).examples(TEST)
    return Sample(_load(work, TEST), torch.tensor(targets, dtype=torch.long), images)


def _shards(plan: Plan) -> list[str]:
    return [f"{SHARD}{index}" for index in range(plan.shards)]


def _load(work: Workspace, part: str) -> Tensor:
    return safetensors.torch.load_file(_file(work, part))["features"]


def _file(work: Workspace, part: str) -> Path:
    return work.features / f"{part}.safetensors"
