"""The features of a task's training split, from which Adaptify's head and a stand-in learn."""

from pathlib import Path

import safetensors.torch

from expertbank import progress
from expertbank.bank.bank import Bank
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples
from expertbank.steps.learn.embed import training_set
from expertbank.steps.workspace import Workspace

MOST_IMAGES = 6000


def embed_training_split(bank: Bank, data: Dataset, work: Workspace) -> TrainingSet:
    """Embed the images and views of a bank's only task, and keep the features in the workspace."""
    task, rows = bank.experts[0].task, data.split("train")
    rows = rows.groupby("label").head(MOST_IMAGES // len(task.classes))
    examples = Examples.of(data, task.restored_settings(), rows)
    images = progress.track(examples, "Features of the training split", len(examples))
    training = training_set(examples, bank.trunk.embed(images, len(examples), task.scale.size))
    safetensors.torch.save_file(vars(training), _file(work))
    return training


def load(work: Workspace) -> TrainingSet:
    return TrainingSet(**safetensors.torch.load_file(_file(work)))


def _file(work: Workspace) -> Path:
    return work.features / "training.safetensors"
