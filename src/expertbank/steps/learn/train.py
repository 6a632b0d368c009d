"""Trains one task's expert."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor

from expertbank import progress, records
from expertbank.bank import images
from expertbank.bank.bank import Bank
from expertbank.bank.experts import network
from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.job import Job
from expertbank.bank.storage.serialization import load_trunk, save_bank
from expertbank.data.dataset import Dataset
from expertbank.steps.learn import embed
from expertbank.steps.learn.plan import TRUNK, Plan
from expertbank.steps.workspace import Workspace


def train(work: Workspace, new_expert: Path, meanwhile: Callable[[], None] | None = None) -> None:
    """Write the expert to `new_expert`, as a bank of one task that is not calibrated yet.

    The small network trains on one core, and `meanwhile` is work for the others.
    """
    plan, data = Plan.read(work), Dataset.open(work.dataset)
    backbone = None
    if plan.backbone:  # This comes first, so that its forecast of the time comes early.
        key = records.digest([plan.cache_key, plan.backbone.design])
        backbone = train_backbone(plan.backbone, data, Checkpoint(Path(plan.checkpoints), key))
    for shard in embed.shards(plan):
        if not embed.is_done(work, shard):
            embed.embed(work, shard)

    if meanwhile is None:
        _fit(plan, data, work, backbone, new_expert)
        return
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(_fit, plan, data, work, backbone, new_expert)
        meanwhile()
        fitting.result()


def train_backbone(job: Job, data: Dataset, checkpoint: Checkpoint) -> Backbone:
    """Fine-tune a pretrained network on a task's training split."""
    from expertbank.bank.finetuning.augmentation import Examples
    from expertbank.bank.finetuning.training import fine_tune

    training, validation = (Examples(*data.examples(split)) for split in ("train", "val"))
    return fine_tune(job, training, validation, checkpoint, progress.announce)


@images.one_thread()  # So the expert comes out the same, however many cores there are.
def _fit(
    plan: Plan, data: Dataset, work: Workspace, backbone: Backbone | None, new_expert: Path
) -> None:
    progress.announce("Training the expert")
    trunk, groups = load_trunk(work.features / TRUNK), data.split("train").group
    features, targets = _load_shards(plan, work, len(groups), trunk.width)
    settings = plan.settings.expert
    expert = Expert(
        plan.task,
        network.fit(features, targets, settings, plan.settings.seed),
        ClassStatistics.fit(features, targets, settings.images_per_direction, groups.nunique()),
        backbone=backbone,
    )
    save_bank(Bank(trunk, [expert]), new_expert)


def _load_shards(plan: Plan, work: Workspace, count: int, width: int) -> tuple[Tensor, Tensor]:
    """Join the shards in place, so that the features are never in memory twice."""
    features, targets = torch.empty(count, width), torch.empty(count, dtype=torch.long)
    done = 0
    for shard in embed.shards(plan):
        sample = embed.load(work, shard)
        rows = slice(done, done := done + len(sample.targets))
        features[rows], targets[rows] = sample.features, sample.targets
        del sample
    return features, targets
