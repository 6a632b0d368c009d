"""From images to predictions. `predict` is the whole path, and its steps follow it in order."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.routing.evidence import Evidence, FullEvidence, is_unknown
from expertbank.bank.routing.routing import Routes
from expertbank.pixels import Pixels, select
from expertbank.settings import Router

E = TypeVar("E", bound=Evidence)

BATCH = 512
"""Callers that read a long stream of images hold this many in memory at a time."""
CHUNK = 2048  # The experts work through this many rows of features at a time.


@dataclass(frozen=True, slots=True)
class Prediction:
    """What users are told about one image."""

    label: str | None
    """The class's name, or None when the image is unknown."""
    nearest: str
    task: str
    confidence: float
    """The probability that `nearest` is right, if the image is of a learned class."""
    unknown: bool


@dataclass(frozen=True, eq=False)
class PredictionBatch:
    """The predictions for N images, as tensors, with the evidence and the routes behind them."""

    task: Tensor  # (N,): indices into `Bank.tasks`
    label: Tensor  # (N,): indices into `Bank.classes.labels`
    probabilities: Tensor  # (N, L): of every label of the bank
    novelty: Tensor  # (N,): over 1 where the image is unknown
    evidence: Evidence
    routes: Routes

    @property
    def confidence(self) -> Tensor:
        return self.probabilities.gather(1, self.label[:, None])[:, 0].clamp(max=1)

    def by_image(self, bank: Bank) -> list[Prediction]:
        labels, tasks = bank.classes.labels, bank.tasks
        columns = (self.label, self.task, self.confidence, is_unknown(self.novelty))
        return [
            Prediction(None if unknown else labels[label], labels[label], tasks[task], p, unknown)
            for label, task, p, unknown in zip(*(each.tolist() for each in columns), strict=True)
        ]


def predict(
    bank: Bank,
    images: Sequence[Pixels] = (),
    *,
    features: Tensor | None = None,
    continua: Sequence[Hashable | None] = (),
    router: Router = "blend",
) -> PredictionBatch:
    """Predict each image's task, label, probabilities and novelty.

    A caller that has the images' `features` passes them too. Without images, no backbone runs.
    `continua` names each image's continuum, or is None for an image that stands alone.
    """
    # The trunk turns the images into features, and the experts turn those into evidence.
    if features is None:
        features = bank.embed(images)
    evidence: Evidence
    if continua or bank.routing.needs_logits(router):
        evidence = run_all_experts(bank, features, images)
    else:
        evidence = run_likely_experts(bank, features, images)

    # The router chooses a task for each continuum, and for each image that stands alone.
    groups = group_by_continuum(continua or [None] * len(features))
    routes = Routes.in_order([bank.routing.route(evidence, group, router) for group in groups])

    # That task's expert, with its backbone if it has one, chooses each image's label.
    evidence = run_backbones(bank, evidence, images, routes.task)
    return classify(bank, evidence, routes)


def run_all_experts(bank: Bank, features: Tensor, images: Sequence[Pixels] = ()) -> FullEvidence:
    """Run every expert on every image, as the noise region and a continuum need."""
    parts = []
    for rows in torch.arange(len(features)).split(CHUNK):
        chunk, pixels = features[rows], select(images, rows.tolist())
        outputs = [
            recipe.before_routing(expert, chunk, pixels)
            for expert, recipe in zip(bank.experts, bank.recipes, strict=True)
        ]
        logits = torch.cat([each.logits for each in outputs], dim=1)
        probabilities = torch.cat([each.probabilities for each in outputs], dim=1)
        novelty = torch.stack([each.novelty for each in outputs]).amin(dim=0)
        log_likelihoods = bank.log_likelihoods(chunk)
        parts.append(FullEvidence(log_likelihoods, novelty, probabilities, probabilities, logits))
    return FullEvidence.join(parts)


def run_likely_experts(bank: Bank, features: Tensor, images: Sequence[Pixels] = ()) -> Evidence:
    """Run each expert only on the images that the density might route to it.

    The classes of an expert that was skipped get no probability. An image that the likely experts
    find unknown goes through all the others too, so skipping never makes an image unknown.
    """
    log_likelihoods = bank.log_likelihoods(features)
    novelty = log_likelihoods.new_full((len(features),), torch.inf)
    probabilities = log_likelihoods.new_zeros(len(features), len(bank.classes))

    def run(wanted: Tensor) -> None:
        for task in wanted.any(dim=0).nonzero()[:, 0].tolist():
            rows = wanted[:, task].nonzero()[:, 0]
            output = bank.recipes[task].before_routing(
                bank.experts[task], features[rows], select(images, rows.tolist())
            )
            probabilities[rows, bank.classes.columns(task)] = output.probabilities
            novelty[rows] = novelty[rows].minimum(output.novelty)

    likely = bank.routing.likely_tasks(log_likelihoods)
    run(likely)
    run(~likely & is_unknown(novelty)[:, None])
    return Evidence(log_likelihoods, novelty, probabilities, probabilities)


def group_by_continuum(continua: Sequence[Hashable | None]) -> list[Tensor]:
    """Return the images' indices as one (G, n) tensor for each size n of continuum."""
    members = continuum_members(continua)
    alone = [[image] for image in members.pop(None, [])]
    by_size = defaultdict(list)
    for continuum in (*alone, *members.values()):
        by_size[len(continuum)].append(continuum)
    return [torch.tensor(each) for each in by_size.values()]


def continuum_members(continua: Sequence[Hashable | None]) -> dict[Hashable | None, list[int]]:
    """Return the indices of each continuum's images, and under None those that stand alone."""
    members = defaultdict(list)
    for image, name in enumerate(continua):
        members[name].append(image)
    return members


def run_backbones(
    bank: Bank, evidence: E, images: Sequence[Pixels], tasks: Tensor | None = None
) -> E:
    """Run the backbone of each image's task (N,) on it, or every backbone on every image."""
    if not bank.has_backbones:
        return evidence
    combined = evidence.probabilities.clone()
    for task, (expert, recipe) in enumerate(zip(bank.experts, bank.recipes, strict=True)):
        rows = torch.arange(len(evidence)) if tasks is None else (tasks == task).nonzero()[:, 0]
        cells = rows, bank.classes.columns(task)
        combined[cells] = recipe.after_routing(
            expert, combined[cells], select(images, rows.tolist())
        )
    return replace(evidence, with_backbones=combined)


def classify(bank: Bank, evidence: Evidence, routes: Routes) -> PredictionBatch:
    """Give each routed image its label. Only the backbone of its own task counts."""
    is_own = routes.task[:, None] == bank.classes.task_of
    given_task = evidence.with_backbones[routes.image].where(
        is_own, evidence.probabilities[routes.image]
    )
    probabilities, label, task = bank.classes.choose(
        given_task, routes.task_probabilities, routes.allowed
    )
    novelty = evidence.novelty[routes.image]
    return PredictionBatch(task, label, probabilities, novelty, evidence, routes)
