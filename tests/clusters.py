"""Banks of Gaussian clusters, for testing the bank without images."""

import torch

from expertbank.bank.bank import Bank
from expertbank.bank.calibration import routers
from expertbank.bank.calibration.routers import Sample
from expertbank.bank.experts import network
from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.input_size import Scale
from expertbank.bank.prediction import answer
from expertbank.bank.storage.manifest import Task
from expertbank.settings import ExpertSettings

DIMENSIONS = 64
SETTINGS = ExpertSettings(width=16, epochs=3)


def sample(classes, count, seed, gap=5.0):
    """The class named by a letter lies `gap` along that letter's axis, under unit noise."""
    targets = torch.arange(len(classes)).repeat_interleave(count)
    axes = torch.tensor([ord(name) - ord("a") for name in classes])[targets]
    noise = torch.randn(len(targets), DIMENSIONS, generator=torch.Generator().manual_seed(seed))
    return Sample(gap * torch.eye(DIMENSIONS)[axes] + noise, targets)


def expert(classes, count=200, seed=0, gap=5.0, name=None):
    seed += 1000 * ord(classes[0])
    training = sample(classes, count, seed, gap)
    made = Expert(
        Task(name or classes, tuple(classes), "", Scale(28, 112), {}),
        network.fit(training.features, training.targets, SETTINGS, seed),
        ClassStatistics.fit(training.features, training.targets, SETTINGS.images_per_direction),
    )
    return routers.calibrate_expert(made, sample(classes, 50, seed + 1, gap))


def bank(*experts):
    return routers.calibrate_routing(Bank(None, experts), {}, seed=0)


def answers(of, features, continuum=False, router="blend"):
    names = ["folder" if continuum else None] * len(features)
    return answer(of, of.weigh(features), names, router)


def accuracy(of, classes, gap=5.0, **options):
    test = sample(classes, 200, seed=7, gap=gap)
    given, _ = answers(of, test.features, **options)
    return sum(a.nearest == classes[t] for a, t in zip(given, test.targets, strict=True)) / len(
        given
    )
