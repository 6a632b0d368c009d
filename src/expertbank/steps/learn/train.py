"""Trains one task's expert."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from expertbank import __version__, progress, records
from expertbank.bank import images
from expertbank.bank.bank import Bank
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.checkpoint import Checkpoint
from expertbank.bank.finetuning.job import Job
from expertbank.bank.recipes import recipe_of
from expertbank.bank.storage.serialization import load_trunk, save_bank
from expertbank.data.dataset import Dataset
from expertbank.data.views import make_view
from expertbank.settings import ChangeKind
from expertbank.steps.learn.cross_validate import CrossValidation
from expertbank.steps.learn.plan import TRUNK, Plan
from expertbank.steps.workspace import Workspace


def train(work: Workspace, new_expert: Path) -> None:
    """Write the expert to `new_expert`, as a bank of one task that is not calibrated yet.

    It learns from the training and the validation split together. Its stand-ins train beside it.
    """
    cross_validation, backbone = CrossValidation(work), None
    plan, cores = cross_validation.plan, torch.get_num_threads()
    if harmful := cross_validation.harmful_kinds:
        progress.announce(
            f"  Ignoring changes of {', '.join(harmful)} would cost accuracy, so the expert will "
            "not learn to. They may be part of the finding"
        )
    if job := _without(harmful, plan) if harmful else plan.backbone:
        # The domain is left out, so a run that was asked for one need not fine-tune again.
        key = records.digest([__version__, replace(plan.task, named_domain=None), job.design])
        checkpoint = Checkpoint(Path(plan.checkpoints), key)
        backbone = train_backbone(job, Dataset.open(work.dataset), checkpoint)

    progress.announce("Training the expert, and cross-validating it")
    # Each trains on one core, so it comes out the same however many cores there are.
    with images.one_thread(), ThreadPoolExecutor(cores) as pool:
        expert = pool.submit(Expert.fit, plan.task, cross_validation.training, backbone)
        list(pool.map(cross_validation.stand_in, cross_validation.numbers()))
        domain = Domain.of(plan.task.name, [expert.result()])
        save_bank(Bank(load_trunk(work.features / TRUNK), [domain]), new_expert)


def _without(harmful: Sequence[ChangeKind], plan: Plan) -> Job | None:
    """Return the plan's fine-tuning, as if the settings had turned some kinds of change off."""
    views = replace(plan.settings.views, without=(*plan.settings.views.without, *harmful))
    return recipe_of(plan.task).backbone_job(plan.task, replace(plan.settings, views=views))


def train_backbone(job: Job, data: Dataset, checkpoint: Checkpoint) -> Backbone:
    """Fine-tune a pretrained network on a task's training split."""
    from expertbank.bank.finetuning.augmentation import LabelledImages
    from expertbank.bank.finetuning.training import fine_tune

    kinds = job.schedule.views
    view = partial(make_view, kinds=kinds) if kinds else None
    training, validation = LabelledImages(*data.examples("train"), view), data.examples("val")
    return fine_tune(job, training, LabelledImages(*validation), checkpoint, progress.announce)
