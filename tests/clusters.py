"""Banks of Gaussian clusters, for testing the bank without images."""

import torch

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.calibration.folds import Fold, Trial
from expertbank.bank.calibration.routing import calibrate_routing
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.input_size import InputSize
from expertbank.bank.prediction import predict
from expertbank.bank.task import Task
from expertbank.evaluation import scoring
from expertbank.evaluation.outputs import Outputs
from expertbank.evaluation.truth import Truth

DIMENSIONS = 64


def sample(classes, count, seed, gap=5.0, shift=0.0):
    """The class named by a letter lies `gap` along that letter's axis, under unit noise.

    `shift` moves all images along the last axis, as another site or another kind of image would.
    """
    targets = torch.arange(len(classes)).repeat_interleave(count)
    axes = torch.tensor([ord(name) - ord("a") for name in classes])[targets]
    noise = torch.randn(len(targets), DIMENSIONS, generator=torch.Generator().manual_seed(seed))
    noise[:, -1] += shift
    return Sample(gap * torch.eye(DIMENSIONS)[axes] + noise, targets)


def fit(classes, training, name=None, seed=0):
    settings = {"expert": {"width": 16, "epochs": 3}, "seed": seed}
    return Expert.fit(
        Task(name or classes, tuple(classes), "", InputSize(28, 112), settings), training
    )


def calibrated(made, held_out):
    """Calibrate an expert on one fold of independent images, as its own stand-in."""
    rows = torch.arange(len(held_out.targets))
    return calibrate_expert(made, [Fold(made, held_out, rows, rows < 0, rows >= 0)])


def expert(classes, count=200, seed=0, gap=5.0, name=None, shift=0.0):
    seed += 1000 * ord(classes[0])
    training = sample(classes, count, seed, gap, shift)
    made = fit(classes, TrainingSet.of(training.features, training.targets), name, seed)
    return calibrated(made, sample(classes, 50, seed + 1, gap, shift))


class NoTrunk:
    def equals(self, other):
        return True


def uncalibrated(*experts, domain="letters"):
    """A bank that has the experts in one domain, in this order."""
    return Bank(NoTrunk(), [Domain.of(domain, experts)])


def bank(*experts):
    return calibrate_routing(uncalibrated(*experts), {}, seed=0)


def trial(of, task, held_out):
    return Trial(of, task, held_out, torch.arange(len(held_out.targets)))


def answers(of, features, continuum=False, router="blend"):
    """Each image's prediction, and whether they seem to mix tasks."""
    names = ["folder"] * len(features) if continuum else ()
    batch = predict(of, features=features, continua=names, router=router)
    return batch.by_image(of), bool(batch.mixed_continua(names))


def score(of, features, classes):
    outputs = Outputs.of(of, features)
    return scoring.score(of, outputs, Truth.by_name(of, classes, outputs.domain))


def accuracy(of, classes, gap=5.0, shift=0.0, **options):
    test = sample(classes, 200, seed=7, gap=gap, shift=shift)
    given, _ = answers(of, test.features, **options)
    return sum(a.nearest == classes[t] for a, t in zip(given, test.targets, strict=True)) / len(
        given
    )
