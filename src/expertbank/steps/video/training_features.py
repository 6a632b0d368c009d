"""The features of what a task learned, from which Adaptify's head and the stand-ins learn."""

from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch

from expertbank import progress
from expertbank.bank.bank import Bank
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples
from expertbank.errors import DataError
from expertbank.steps.learn.embed import ANALYSING, training_set
from expertbank.steps.workspace import Workspace

MOST_IMAGES = 6000


def embed(bank: Bank, data: Dataset, work: Workspace) -> None:
    """Embed the images and views of a bank's only task, and keep the features in the workspace."""
    task = (expert := bank.experts[0]).task
    rows = data.learned.groupby("label").head(MOST_IMAGES // len(task.classes))
    if rows.label[rows.split == "train"].nunique() < len(task.classes):
        raise DataError("Adaptify needs every class in the training split.", anonymous=True)
    examples = Examples.of(data, task.restored_settings(), rows).without(expert.harmful_views)
    images = progress.track(examples, ANALYSING, len(examples))
    every = training_set(examples, bank.trunk.embed(images, len(examples), task.scale.size))
    training = every.where(torch.tensor((examples.rows.split == "train").to_numpy()))
    safetensors.torch.save_file(vars(training), _file(work))


def load(work: Workspace, *, with_validation: bool) -> TrainingSet:
    training = TrainingSet(**safetensors.torch.load_file(_file(work)))
    every_row = torch.arange(len(training.targets))
    return replace(training, rows=every_row) if with_validation else training


def _file(work: Workspace) -> Path:
    return work.features / "training.safetensors"
