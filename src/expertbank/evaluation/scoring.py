"""Scores a bank on images whose classes are known, for every router and continuum size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.prediction import PredictionBatch, classify, run_all_experts, run_backbones
from expertbank.bank.routing.evidence import FullEvidence
from expertbank.evaluation.metrics import Bin, expected_calibration_error, mean, reliability
from expertbank.pixels import Pixels
from expertbank.settings import CONTINUUM_SIZES, ROUTERS, Router

CONTINUA_PER_TASK = 2000  # This holds the sampling error of an accuracy near half a point.
CONTINUA_PER_IMAGE = 4  # More continua than this add nothing, as they only reuse the same images.


@dataclass(frozen=True)
class Accuracy:
    """The accuracy of one router at one continuum size. Averages weigh tasks equally."""

    router: Router
    images: int
    accuracy: float
    task_accuracy: float
    """How often an image went to a task that holds its class."""
    by_task: dict[str, float]
    by_class: dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    """Accuracy is that of `nearest`. Confusion and calibration are the blend's, on one image."""

    images: int
    unknown_rate: float
    unknown_rate_by_class: dict[str, float]
    unlearned_classes: list[str]
    accuracies: list[Accuracy]
    confusion: dict[str, dict[str, int]]
    """The number of images, by true class and then by nearest class."""
    reliability: list[Bin]
    calibration_error: float | None
    noise_region_ties: dict[int, float]
    """How often the mean top logit had to break a tie, by continuum size."""

    def of(self, router: Router = "blend", images: int = 1) -> Accuracy:
        return next(row for row in self.accuracies if (row.router, row.images) == (router, images))


def run_networks(bank: Bank, features: Tensor, images: Sequence[Pixels] = ()) -> FullEvidence:
    """Run every expert and backbone once, so that any number of continua can then be scored."""
    return run_backbones(bank, run_all_experts(bank, features, images), images)


def score(
    bank: Bank,
    evidence: FullEvidence,
    classes: Sequence[str],
    seed: int = 0,
    tasks: Sequence[str] = (),
) -> Evaluation:
    """Score the evidence of `run_networks` on images whose true classes are `classes`.

    An image counts for each of `tasks` that holds its class. By default, all tasks are scored.
    """
    labels, truth = bank.classes.labels, bank.classes.label_indices(classes)
    learned = truth >= 0
    members = {
        task: images
        for task, holds in zip(bank.tasks, bank.classes.holds, strict=True)
        if task in (tasks or bank.tasks) and len(images := (learned & holds[truth]).nonzero()[:, 0])
    }
    accuracies, ties = [], {}
    for size in CONTINUUM_SIZES if members else ():
        continua = {task: draw_continua(images, size, seed) for task, images in members.items()}
        accuracies += [_accuracy(bank, evidence, truth, continua, router) for router in ROUTERS]
        ties[size] = fmean(_tie_rate(bank, evidence[images]) for images in continua.values())

    alone = predict_alone(bank, evidence)
    confusion, unknown_rates = {}, {}
    for name in sorted(set(classes)):
        chosen = torch.tensor([other == name for other in classes])
        counts = alone.label[chosen].bincount(minlength=len(labels)).tolist()
        confusion[name] = dict(zip(labels, counts, strict=True))
        unknown_rates[name] = mean(evidence.unknown[chosen])
    bins = reliability(alone.confidence[learned], (alone.label == truth)[learned])
    return Evaluation(
        images=len(truth),
        unknown_rate=mean(evidence.unknown),
        unknown_rate_by_class=unknown_rates,
        unlearned_classes=sorted(set(classes) - set(labels)),
        accuracies=accuracies,
        confusion=confusion,
        reliability=bins,
        calibration_error=expected_calibration_error(bins) if bins else None,
        noise_region_ties=ties,
    )


def predict_alone(bank: Bank, evidence: FullEvidence) -> PredictionBatch:
    """Predict each image by itself, with the default router."""
    return _predict(bank, evidence, torch.arange(len(evidence))[:, None], "blend")


def draw_continua(images: Tensor, size: int, seed: int) -> Tensor:
    """Return (G, size) of `images`, cut from several shuffles so that each is used as often."""
    generator = torch.Generator().manual_seed(seed)
    wanted = min(CONTINUA_PER_TASK, CONTINUA_PER_IMAGE * len(images))
    shuffles = 1 if size == 1 else math.ceil(wanted * size / len(images))
    order = torch.cat([torch.randperm(len(images), generator=generator) for _ in range(shuffles)])
    return images[order[: len(order) // size * size]].view(-1, size)


def _predict(
    bank: Bank, evidence: FullEvidence, continua: Tensor, router: Router
) -> PredictionBatch:
    """Take the last steps of `predict`, whose networks have run already."""
    return classify(bank, evidence, bank.routing.route(evidence, continua, router))


def _accuracy(
    bank: Bank, evidence: FullEvidence, truth: Tensor, continua: dict[str, Tensor], router: Router
) -> Accuracy:
    by_task, routed, rights, truths = {}, [], [], []
    for task, images in continua.items():
        predicted = _predict(bank, evidence, images, router)
        truths.append(truth[images].flatten())
        rights.append(predicted.label == truths[-1])
        by_task[task] = mean(rights[-1])
        routed.append(mean(bank.classes.holds[predicted.task, truths[-1]]))
    right, actual, labels = torch.cat(rights), torch.cat(truths), bank.classes.labels
    by_class = {labels[label]: mean(right[actual == label]) for label in actual.unique().tolist()}
    size = images.shape[1]
    return Accuracy(router, size, fmean(by_task.values()), fmean(routed), by_task, by_class)


def _tie_rate(bank: Bank, continua: FullEvidence) -> float:
    region = bank.routing.calibration_for(continua.novelty.shape[1]).region
    shares = region.shares(bank.routing.expert_logits(continua))
    return mean((shares == shares.amin(dim=1, keepdim=True)).sum(dim=1) > 1)
