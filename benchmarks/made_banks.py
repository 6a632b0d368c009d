"""Registers a large bank in minutes, where `learn` would take an hour.

Its experts are trained and calibrated by the product's own functions, and are as large as any. They
only have fewer stand-ins and no views. Each task gets a version, as it would from `learn`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from inputs import Thumbnails

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.calibration.folds import Fold
from expertbank.bank.calibration.routing import calibrate_routing
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.input_size import choose
from expertbank.bank.recipes import RECIPES
from expertbank.bank.storage.serialization import save_bank
from expertbank.bank.task import Task
from expertbank.bank.trunk.trunk import Trunk
from expertbank.registry.publishing import NewVersion
from expertbank.registry.store import Registry
from expertbank.registry.transaction import begin
from expertbank.registry.version import Verdict
from expertbank.settings import THUMBNAIL_TRUNK, Settings


def train(name: str, images: Thumbnails, trunk: Trunk) -> Expert:
    classes, targets = np.unique(images.labels, return_inverse=True)
    settings, scale = RECIPES["fast"].record(Settings()), choose(images.pixels.shape[1])
    task = Task(name, tuple(classes.tolist()), name, scale, settings, images.domain)
    sample = Sample(trunk.embed(images.pixels, len(targets), scale.size), torch.tensor(targets))
    training = TrainingSet.of(sample.features, sample.targets)
    held_out = training.rows % 5 == 0
    no = torch.zeros(int(held_out.sum()), dtype=torch.bool)
    stand_in = Expert.fit(task, training.where(~held_out))
    fold = Fold(stand_in, sample[held_out], training.groups[held_out], no, no)
    return calibrate_expert(Expert.fit(task, training), [fold])


def register(tasks: Sequence[Thumbnails], folder: Path) -> Path:
    """Make a store in `folder`, unless it has one, and return that folder."""
    registry = Registry(home=folder / "home")
    if registry.find():
        return folder
    trunk = Trunk.pretrained(THUMBNAIL_TRUNK, precision="int8")
    experts = [train(f"task-{number}", each, trunk) for number, each in enumerate(tasks)]
    domains = [
        Domain.of(name, [expert for expert in experts if expert.task.named_domain == name])
        for name in dict.fromkeys(each.domain for each in tasks)
    ]
    bank = calibrate_routing(Bank(trunk, domains), {}, seed=0)
    for expert in experts:
        with begin(registry) as transaction:
            name, stored = expert.task.name, transaction.folder / "bank"
            save_bank(bank if expert is experts[-1] else bank.of_expert(name), stored)
            new = NewVersion(f"learn {name}", stored, Verdict("passed"))
            transaction.publish(replace(new, learned=[name], policy=transaction.policy))
    return folder
