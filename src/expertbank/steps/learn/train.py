"""Trains one task's expert."""

from pathlib import Path

import torch

from expertbank import progress
from expertbank.bank import images
from expertbank.bank.bank import Bank
from expertbank.bank.experts import network
from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.storage import serialization
from expertbank.data.dataset import Dataset
from expertbank.steps.learn import embed
from expertbank.steps.learn.plan import TRUNK, Plan


def train(dataset: Path, features: Path, newcomer: Path) -> None:
    """Write the expert to `newcomer`, as a bank of one task that is not calibrated yet."""
    finish(dataset, features, prepare(dataset, features), newcomer)


def prepare(dataset: Path, features: Path) -> Backbone | None:
    """The long part: any backbone, first, so that its forecast comes early, and the features."""
    plan = Plan.read(features)
    backbone = None
    if plan.settings.recipe != "fast":
        from expertbank.steps import fine_tune

        backbone = fine_tune.as_planned(plan, Dataset.open(dataset))
    for shard in embed.shards(plan):
        if not embed.is_done(features, shard):
            embed.embed(dataset, features, shard)
    return backbone


@images.one_thread()
def finish(dataset: Path, features: Path, backbone: Backbone | None, newcomer: Path) -> None:
    """On one thread, the expert comes out the same however many cores there are."""
    progress.stage("Training the expert")
    plan, data = Plan.read(features), Dataset.open(dataset)
    trunk = serialization.load_trunk(features / TRUNK)
    groups = data.split("train").group
    count = len(groups)
    inputs, targets = torch.empty(count, trunk.width), torch.empty(count, dtype=torch.long)
    done = 0
    for shard in embed.shards(plan):  # Joined in place, so that they are never held twice.
        sample = embed.load(features, shard)
        rows = slice(done, done := done + len(sample.targets))
        inputs[rows], targets[rows] = sample.features, sample.targets
        del sample

    settings = plan.settings.expert
    expert = Expert(
        plan.task,
        network.fit(inputs, targets, settings, plan.settings.seed),
        ClassStatistics.fit(inputs, targets, settings.images_per_direction, groups.nunique()),
        backbone=backbone,
    )
    serialization.save(Bank(trunk, [expert]), newcomer)
