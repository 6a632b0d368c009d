"""Computes features, a part at a time: the held-out splits, or a shard of the training split."""

from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch

from expertbank import progress
from expertbank.bank.experts.expert import Sample
from expertbank.bank.storage.serialization import load_trunk
from expertbank.data.dataset import Dataset
from expertbank.files import atomic_write
from expertbank.steps.learn.plan import TRUNK, Plan
from expertbank.steps.workspace import Workspace

HELD_OUT = "held-out"


def parts(plan: Plan) -> list[str]:
    """Return the parts that can be computed side by side.

    A single shard is left to the training step, so that a cached expert saves that work too.
    """
    return [HELD_OUT, *(shards(plan) if plan.shards > 1 else [])]


def shards(plan: Plan) -> list[str]:
    return [f"train-{index}" for index in range(plan.shards)]


def embed(work: Workspace, part: str) -> None:
    plan, data = Plan.read(work), Dataset.open(work.dataset)
    trunk = load_trunk(work.features / TRUNK)
    for name in ("val", "test") if part == HELD_OUT else (part,):
        split, _, shard = name.partition("-")
        rows, title = data.split(split), f"Features of the {split} split"
        if shard and plan.shards > 1:
            size = plan.settings.data.images_per_shard
            rows = rows[int(shard) * size :][:size]
            title += f", shard {int(shard) + 1} of {plan.shards}"
        images = progress.track(data.pixels(rows), title, len(rows))
        targets = torch.tensor(data.targets(rows), dtype=torch.long)
        tensors = {"features": trunk.embed(images, len(rows), plan.task.scale.size)}
        with atomic_write(_file(work, name)) as draft:  # A retry takes any file there as done.
            draft.write_bytes(safetensors.torch.save(tensors | {"targets": targets}))


def is_done(work: Workspace, name: str) -> bool:
    return _file(work, name).exists()


def load(work: Workspace, name: str) -> Sample:
    """Load the features of a shard, or of the validation or the test split."""
    tensors = safetensors.torch.load_file(_file(work, name))
    return Sample(tensors["features"], tensors["targets"])


def load_with_images(work: Workspace, split: str) -> Sample:
    data = Dataset.open(work.dataset)
    return replace(load(work, split), images=data.pixels(data.split(split)))


def _file(work: Workspace, name: str) -> Path:
    return work.features / f"{name}.safetensors"
