"""Scores a bank on images whose classes are known, for every router and continuum size."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from expertbank.bank.bank import Bank, Label
from expertbank.bank.domains.classification import classify_evidence
from expertbank.bank.domains.domain import Domain
from expertbank.bank.routing.evidence import FullEvidence
from expertbank.evaluation.metrics import Bin, expected_calibration_error, mean, reliability
from expertbank.evaluation.outputs import Outputs
from expertbank.evaluation.truth import Truth
from expertbank.settings import CONTINUUM_SIZES, ROUTERS, Router

CONTINUA_PER_TASK = 2000  # This holds the sampling error of an accuracy near half a point.
CONTINUA_PER_IMAGE = 4  # More continua than this add nothing, as they only reuse the same images.
MANY_CLASSES = 50  # A domain with more gets fewer continua, so that it takes no longer to score.
SCORES_AT_ONCE = 2**19  # With hundreds of classes, all continua together would take gigabytes.


@dataclass(frozen=True)
class Accuracy:
    """The accuracy of one router at one continuum size. Every image counts once."""

    router: Router
    images: int
    accuracy: float
    task_accuracy: float
    """How often an image went to a task that holds its class, or to a batch of such a task."""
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


class _Continua(NamedTuple):
    """Continua of one committee's classes, from the images that reached its domain."""

    domain: Domain
    evidence: FullEvidence
    members: Tensor  # (G, n): rows of the evidence
    images: Tensor  # (G·n,): the same images, as rows of the truth
    labels: Tensor  # (G·n,): their true classes, as indices into the domain's labels


def score(bank: Bank, outputs: Outputs, truth: Truth, seed: int = 0) -> Evaluation:
    accuracies, ties = [], {}
    for size in CONTINUUM_SIZES if truth.is_learned.any() else ():
        drawn = list(_continua(bank, outputs, truth, size, seed))
        accuracies += [_accuracy(bank, truth, drawn, size, router) for router in ROUTERS]
        ties[size] = mean(torch.cat(list(map(_is_tied, drawn)))) if drawn else 0.0

    alone, learned = outputs.predict_alone(bank), truth.is_learned
    unknown, names = alone.unknown, _shown_names(bank, truth, alone.label)
    confusion, unknown_rates = {}, {}
    for name, own in truth.rows_by_class(names).items():
        counts = alone.label[own].bincount(minlength=len(bank.labels)).tolist()
        confusion[name] = {shown: counts[label] for label, shown in names.items()}
        unknown_rates[name] = mean(unknown[own])
    bins = reliability(alone.confidence[learned], (alone.label == truth.labels)[learned])
    return Evaluation(
        images=len(learned),
        unknown_rate=mean(unknown),
        unknown_rate_by_class=unknown_rates,
        unlearned_classes=truth.unlearned_classes,
        accuracies=accuracies,
        confusion=confusion,
        reliability=bins,
        calibration_error=expected_calibration_error(bins) if bins else None,
        noise_region_ties=ties,
    )


def draw_continua(images: Tensor, size: int, seed: int, most: int = CONTINUA_PER_TASK) -> Tensor:
    """Return (G, size) of `images`, cut from several shuffles so that each is used as often."""
    generator = torch.Generator().manual_seed(seed)
    wanted = min(most, CONTINUA_PER_IMAGE * len(images))
    shuffles = 1 if size == 1 else max(math.ceil(wanted * size / len(images)), 2)
    order = torch.cat([torch.randperm(len(images), generator=generator) for _ in range(shuffles)])
    return images[order[: len(order) // size * size]].view(-1, size)


def _continua(
    bank: Bank, outputs: Outputs, truth: Truth, size: int, seed: int
) -> Iterator[_Continua]:
    for index, evidence in outputs.evidence.items():
        domain, rows = bank.domains[index], (outputs.domain == index).nonzero()[:, 0]
        labels = truth.labels[rows] - bank.label_indices(domain, domain.labels)[0]
        most = CONTINUA_PER_TASK * MANY_CLASSES // max(len(domain.classes), MANY_CLASSES)
        at_once = max(SCORES_AT_ONCE // (size * len(domain.classes)), 1)
        for holds in domain.classes.holds:
            if len(own := torch.isin(labels, holds.nonzero()[:, 0]).nonzero()[:, 0]):
                for members in draw_continua(own, size, seed, most).split(at_once):
                    flat = members.flatten()
                    yield _Continua(domain, evidence, members, rows[flat], labels[flat])


def _accuracy(
    bank: Bank, truth: Truth, drawn: Sequence[_Continua], size: int, router: Router
) -> Accuracy:
    """Average over each image's continua. An image that went to another domain is in none."""
    uses, right, routed = torch.zeros(3, len(truth.labels), dtype=torch.float64)
    for domain, evidence, members, images, labels in drawn:
        given = classify_evidence(domain, evidence, members, router)
        committees = [domain.committees.index(domain.committee_of(task)) for task in domain.tasks]
        holds = domain.classes.holds[committees]
        uses += images.bincount(minlength=len(uses))
        right += images.bincount((given.label == labels).double(), len(uses))
        routed += images.bincount(holds[given.task, labels].double(), len(uses))
    right, routed, learned = right / uses.clamp(min=1), routed / uses.clamp(min=1), truth.is_learned
    classes = truth.rows_by_class(_shown_names(bank, truth, truth.labels[learned]))
    return Accuracy(
        router,
        size,
        accuracy=mean(right[learned]),
        task_accuracy=mean(routed[learned]),
        by_task={task: mean(right[own]) for task, own in truth.rows_by_task(bank).items()},
        by_class={name: mean(right[own]) for name, own in classes.items() if learned[own].all()},
    )


def _shown_names(bank: Bank, truth: Truth, given: Tensor) -> dict[int, str]:
    """Name the labels of the images' domains, and any others that were `given` to them.

    A name is shown as DOMAIN/NAME where it would otherwise stand for two classes.
    """
    supplied = {bank.labels[label].domain for label in truth.labels[truth.is_learned].tolist()}
    taken = Counter(label.name for label in bank.labels if label.domain in supplied)
    strays = {i for i in given.unique().tolist() if bank.labels[i].domain not in supplied}
    stray_names = Counter(bank.labels[index].name for index in strays)

    def shown(label: Label) -> str:
        uses = taken[label.name] + (0 if label.domain in supplied else stray_names[label.name])
        return label.name if uses == 1 else f"{label.domain}/{label.name}"

    return {
        i: shown(each)
        for i, each in enumerate(bank.labels)
        if each.domain in supplied or i in strays
    }


def _is_tied(drawn: _Continua) -> Tensor:
    """Return a mask (G,) of the continua for which several tasks have the least noise."""
    routing = drawn.domain.routing
    if len(drawn.domain.committees) == 1:
        return torch.zeros(len(drawn.members), dtype=torch.bool)
    region = routing.calibration_for(drawn.members.shape[1]).region
    shares = region.shares(routing.expert_logits(drawn.evidence[drawn.members]))
    return (shares == shares.amin(dim=1, keepdim=True)).sum(dim=1) > 1
