"""How well a bank labels images whose classes are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.routing.routing import Evidence, Routing
from expertbank.settings import CONTINUUM_SIZES, ROUTERS, Router

CALIBRATION_BINS = 15
CONTINUA = 2000  # A task: enough to hold the sampling error of an accuracy near half a point.
CONTINUA_PER_IMAGE = 4  # At most, for with few images they are what limits it.


@dataclass(frozen=True)
class Accuracy:
    """For one router and continuum size. Averages weigh tasks equally."""

    router: Router
    images: int
    accuracy: float
    task_accuracy: float
    """How often an image went to a task that holds its class."""
    by_task: dict[str, float]
    by_class: dict[str, float]


@dataclass(frozen=True)
class Bin:
    confidence: float
    accuracy: float
    images: int


@dataclass(frozen=True)
class Evaluation:
    """Accuracy is that of `nearest`. Confusion and calibration are the blend's, on one image."""

    images: int
    unknown_rate: float
    unknown_rate_by_class: dict[str, float]
    unlearned_classes: list[str]
    accuracies: list[Accuracy]
    confusion: dict[str, dict[str, int]]
    """True class -> nearest class -> images."""
    reliability: list[Bin]
    calibration_error: float | None
    noise_region_ties: dict[int, float]
    """Continuum size -> how often the mean top logit had to break a tie."""

    def of(self, router: Router = "blend", images: int = 1) -> Accuracy:
        return next(row for row in self.accuracies if (row.router, row.images) == (router, images))


def score(
    bank: Bank, evidence: Evidence, classes: Sequence[str], seed: int = 0, tasks: Sequence[str] = ()
) -> Evaluation:
    """Evaluate on images whose true classes are `classes`.

    An image counts for each of `tasks` (by default, of all) that holds its class.
    """
    routing = bank.routing
    indices = {label: index for index, label in enumerate(routing.labels)}
    truth = torch.tensor([indices.get(name, -1) for name in classes])
    learned = truth >= 0
    members = {
        task: images
        for task, holds in zip(bank.tasks, routing.holds, strict=True)
        if task in (tasks or bank.tasks) and len(images := (learned & holds[truth]).nonzero()[:, 0])
    }
    accuracies, ties = [], {}
    for size in CONTINUUM_SIZES if members else ():
        continua = {task: deal(images, size, seed) for task, images in members.items()}
        accuracies += [_accuracy(routing, evidence, truth, continua, router) for router in ROUTERS]
        ties[size] = fmean(_tie_rate(routing, evidence[images]) for images in continua.values())

    singles = routing.decide_alone(evidence)
    label, confidence = singles.label, singles.confidence
    confusion: dict[str, dict[str, int]] = {}
    unknown_rates = {}
    for name in sorted(set(classes)):
        chosen = torch.tensor([other == name for other in classes])
        counts = label[chosen].bincount(minlength=len(routing.labels)).tolist()
        confusion[name] = dict(zip(routing.labels, counts, strict=True))
        unknown_rates[name] = _share(evidence.unknown[chosen])
    bins = reliability(confidence[learned], (label == truth)[learned])
    return Evaluation(
        images=len(truth),
        unknown_rate=_share(evidence.unknown),
        unknown_rate_by_class=unknown_rates,
        unlearned_classes=sorted(set(classes) - set(indices)),
        accuracies=accuracies,
        confusion=confusion,
        reliability=bins,
        calibration_error=expected_calibration_error(bins) if bins else None,
        noise_region_ties=ties,
    )


def cohens_kappa(predicted: Tensor, truth: Tensor) -> float:
    """Accuracy corrected for what guessing, at the same rates, would get right."""
    classes = int(max(predicted.max(), truth.max())) + 1
    rates = [labels.bincount(minlength=classes) / len(labels) for labels in (predicted, truth)]
    chance = float(rates[0] @ rates[1])
    return (_share(predicted == truth) - chance) / (1 - chance)


def reliability(confidence: Tensor, right: Tensor) -> list[Bin]:
    """Confidence against accuracy, in the bins of equal width that are not empty."""
    index = (confidence * CALIBRATION_BINS).long().clamp(max=CALIBRATION_BINS - 1)
    masks = (index == used for used in index.unique())
    return [Bin(_share(confidence[mask]), _share(right[mask]), int(mask.sum())) for mask in masks]


def expected_calibration_error(bins: Sequence[Bin]) -> float:
    gaps = [abs(each.confidence - each.accuracy) for each in bins]
    return fmean(gaps, weights=[each.images for each in bins])


def deal(images: Tensor, size: int, seed: int) -> Tensor:
    """(G, size) indices. Images are dealt from shuffled decks, so each is used as often."""
    generator = torch.Generator().manual_seed(seed)
    decks = (
        1
        if size == 1
        else -(-min(CONTINUA, CONTINUA_PER_IMAGE * len(images)) * size // len(images))
    )
    dealt = torch.cat([torch.randperm(len(images), generator=generator) for _ in range(decks)])
    return images[dealt[: len(dealt) // size * size]].view(-1, size)


def _accuracy(
    routing: Routing, evidence: Evidence, truth: Tensor, continua: dict[str, Tensor], router: Router
) -> Accuracy:
    by_task, routed, rights, truths = {}, [], [], []
    for task, images in continua.items():
        decision = routing.decide(evidence, images, router)
        truths.append(truth[images].flatten())
        rights.append(decision.label.flatten() == truths[-1])
        by_task[task] = _share(rights[-1])
        routed.append(_share(routing.holds[decision.task.flatten(), truths[-1]]))
    right, actual = torch.cat(rights), torch.cat(truths)
    by_class = {
        routing.labels[label]: _share(right[actual == label]) for label in actual.unique().tolist()
    }
    size = images.shape[1]
    return Accuracy(router, size, fmean(by_task.values()), fmean(routed), by_task, by_class)


def _tie_rate(routing: Routing, continua: Evidence) -> float:
    region = routing.calibration_for(continua.logits.shape[1]).region
    shares = region.shares(routing.opinions(continua.logits))
    return _share((shares == shares.amin(dim=1, keepdim=True)).sum(dim=1) > 1)


def _share(values: Tensor) -> float:
    return float(values.double().mean())
