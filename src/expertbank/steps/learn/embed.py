"""Computes features, a part at a time: the held-out splits, or a shard of the training split."""

from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch

from expertbank import progress
from expertbank.bank.calibration.routers import Sample
from expertbank.bank.storage import serialization
from expertbank.data.dataset import Dataset
from expertbank.steps.learn.plan import TRUNK, Plan
from expertbank.steps.workspace import Workspace

HELD_OUT = "held-out"


def parts(plan: Plan) -> list[str]:
    """What can be computed side by side. A lone shard is left to training, which may be cached."""
    return [HELD_OUT, *(shards(plan) if plan.shards > 1 else [])]


def shards(plan: Plan) -> list[str]:
    return [f"train-{index}" for index in range(plan.shards)]


def embed(dataset: Path, features: Path, part: str) -> None:
    plan, data = Plan.read(features), Dataset.open(dataset)
    trunk = serialization.load_trunk(features / TRUNK)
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
        _file(features, name).write_bytes(safetensors.torch.save(tensors | {"targets": targets}))


def is_done(features: Path, name: str) -> bool:
    return _file(features, name).exists()


def load(features: Path, name: str) -> Sample:
    tensors = safetensors.torch.load_file(_file(features, name))
    return Sample(tensors["features"], tensors["targets"])


def held_out(work: Workspace, split: str) -> Sample:
    """With its images."""
    data = Dataset.open(work.dataset)
    return replace(load(work.features, split), images=data.pixels(data.split(split)))


def _file(features: Path, name: str) -> Path:
    return features / f"{name}.safetensors"
