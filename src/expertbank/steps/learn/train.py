"""Trains one task's expert."""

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
from expertbank.bank.storage.serialization import load_trunk, save_bank
from expertbank.data.dataset import Dataset
from expertbank.data.views import make_view
from expertbank.steps.learn.choose_views import harmful_views
from expertbank.steps.learn.cross_validate import CrossValidation
from expertbank.steps.learn.plan import TRUNK, Plan
from expertbank.steps.workspace import Workspace


def train(work: Workspace, new_expert: Path) -> None:
    """Write the expert to `new_expert`, as a bank of one task that is not calibrated yet.

    It learns from the training and the validation split together. Its stand-ins train beside it.
    """
    plan, backbone = Plan.read(work), None
    if harmful := tuple(harmful_views(work)):
        progress.announce(
            f"  Copies with changed {', '.join(harmful)} lower the accuracy, and are left out. "
            "That may be part of the finding"
        )
    if job := plan.backbone:
        job = job.without_views(harmful)
        # The domain is left out, so a run that was asked for one need not fine-tune again.
        task = replace(plan.task, named_domain=None)
        key = records.digest([__version__, task, job.design, job.schedule])
        checkpoint = Checkpoint(Path(plan.checkpoints), key)
        backbone = train_backbone(job, Dataset.open(work.dataset), checkpoint)

    progress.announce("Training the expert, and cross-validating it")
    cross_validation, cores = CrossValidation(work), torch.get_num_threads()
    # Each trains on one core, so it comes out the same however many cores there are.
    with images.one_thread(), ThreadPoolExecutor(cores) as pool:
        expert = pool.submit(Expert.fit, plan.task, cross_validation.training, backbone)
        list(pool.map(cross_validation.stand_in, cross_validation.numbers()))
        domain = Domain.of(plan.task.name, [replace(expert.result(), harmful_views=harmful)])
        save_bank(Bank(load_trunk(work.features / TRUNK), [domain]), new_expert)


def train_backbone(job: Job, data: Dataset, checkpoint: Checkpoint) -> Backbone:
    """Fine-tune a pretrained network on a task's training split."""
    from expertbank.bank.finetuning.augmentation import LabelledImages
    from expertbank.bank.finetuning.training import fine_tune

    kinds = job.schedule.views
    view = partial(make_view, kinds=kinds) if kinds else None
    training, validation = LabelledImages(*data.examples("train"), view), data.examples("val")
    return fine_tune(job, training, LabelledImages(*validation), checkpoint, progress.announce)
