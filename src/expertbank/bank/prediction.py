"""From images to predictions. `predict` is the whole path: features, domain, task and class."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Self

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.domains.classification import (
    CHUNK,
    Classification,
    classify,
    continuum_members,
)
from expertbank.bank.experts.profile import NOVEL_ABOVE
from expertbank.bank.routing.evidence import UNKNOWN_ABOVE, is_unknown
from expertbank.bank.routing.routing import seems_mixed
from expertbank.pixels import Pixels, select
from expertbank.settings import Router

BATCH = 512
"""Callers that read a long stream of images hold this many in memory at a time."""


@dataclass(frozen=True)
class Prediction:
    """What users are told about one image."""

    label: str | None
    """The class's name, or None when the image is unknown."""
    nearest: str
    task: str
    confidence: float
    """The probability that `nearest` is right, if the image is of a learned class of `domain`."""
    unknown: bool
    domain: str
    probabilities: dict[str, float]
    """The probability of each class of `domain`."""
    novelty: float
    """About the share of the learned classes' images that are less odd. Over 1, it is unknown."""
    flagged: list[str]
    """The classes whose probability reaches the threshold that `tune` set for them."""
    refer: bool
    """Whether a person should read it, as it is novel, or less sure than `tune` allows."""


@dataclass(frozen=True, eq=False)
class PredictionBatch(Classification):
    """All domains' answers for N images. Indices are into the bank's `tasks` and `labels`."""

    domain: Tensor  # (N,): indices into `Bank.domains`
    novelty: Tensor  # (N,): up to 1 for a known image, and its distance for an unknown one
    flagged: Tensor  # (N, L)
    uncertain: Tensor  # (N,): whether its confidence is under its domain's threshold for referral

    @property
    def unknown(self) -> Tensor:
        return is_unknown(self.distance)

    @property
    def is_novel(self) -> Tensor:
        """Unknown images are novel too."""
        return self.novelty > NOVEL_ABOVE

    @property
    def refer(self) -> Tensor:
        return self.uncertain | self.is_novel

    @classmethod
    def gather(
        cls, bank: Bank, chosen: Tensor, parts: dict[int, Classification], novelty: Tensor
    ) -> Self:
        """Join the domains' answers. An image has no probability outside its `chosen` domain."""
        zeros = partial(torch.zeros, len(chosen), dtype=torch.float64)
        whole = cls(
            task=torch.zeros_like(chosen),
            label=torch.zeros_like(chosen),
            probabilities=zeros(len(bank.labels)),
            task_probabilities=zeros(len(bank.tasks)),
            within_committee=zeros(len(bank.labels)),
            distance=zeros(),
            disagrees=zeros(dtype=torch.bool),
            domain=chosen,
            novelty=novelty,
            flagged=zeros(len(bank.labels), dtype=torch.bool),
            uncertain=zeros(dtype=torch.bool),
        )
        for index, part in parts.items():
            domain, rows = bank.domains[index], (chosen == index).nonzero()[:, 0]
            tasks = torch.tensor(list(map(bank.tasks.index, domain.tasks)))
            columns = bank.label_indices(domain, domain.labels)
            whole.task[rows], whole.label[rows] = tasks[part.task], columns[part.label]
            whole.probabilities[rows[:, None], columns] = part.probabilities
            whole.task_probabilities[rows[:, None], tasks] = part.task_probabilities
            whole.within_committee[rows[:, None], columns] = part.within_committee
            whole.distance[rows], whole.disagrees[rows] = part.distance, part.disagrees
            whole.uncertain[rows] = part.confidence < domain.refers_below
            for each in domain.thresholds:
                if each.label is not None:
                    column = columns[domain.labels.index(each.label)]
                    whole.flagged[rows, column] = whole.probabilities[rows, column] >= each.value
        return whole

    def with_decisions_of(self, alone: Self, bank: Bank) -> Self:
        """Take flags and referrals from the answers on which thresholds are tuned.

        Where referral is tuned, a label that differs from that answer's is referred too.
        """
        refers = torch.tensor([domain.refers_below > 0 for domain in bank.domains])[self.domain]
        uncertain = alone.uncertain | (refers & (self.label != alone.label))
        return replace(self, novelty=alone.novelty, flagged=alone.flagged, uncertain=uncertain)

    def by_image(self, bank: Bank) -> list[Prediction]:
        found = {}
        for index, rows in rows_by_domain(self.domain):
            domain = bank.domains[index]
            names, columns = domain.labels, bank.label_indices(domain, domain.labels)
            by_class = (each[rows][:, columns] for each in (self.probabilities, self.flagged))
            alone = self.label, self.task, self.confidence, self.novelty, self.refer
            values = (each.tolist() for each in (*by_class, *(each[rows] for each in alone)))
            for row, probabilities, flags, label, task, confidence, novelty, refer in zip(
                rows, *values, strict=True
            ):
                nearest, unknown = bank.labels[label].name, novelty > UNKNOWN_ABOVE
                found[row] = Prediction(
                    label=None if unknown else nearest,
                    nearest=nearest,
                    task=bank.tasks[task],
                    confidence=confidence,
                    unknown=unknown,
                    domain=domain.name,
                    probabilities=dict(zip(names, probabilities, strict=True)),
                    novelty=novelty,
                    flagged=list(compress(names, flags)),
                    refer=refer,
                )
        return [found[row] for row in range(len(found))]

    def mixed_continua(self, continua: Sequence[Hashable | None]) -> list[Hashable]:
        """Return the names of the continua that seem to hold several tasks, or several domains."""
        mixed, is_known = [], ~self.unknown
        for name, rows in continuum_members(continua).items():
            usual = self.domain[rows].bincount(is_known[rows].double()).argmax()
            strays = (self.domain[rows] != usual) & is_known[rows]
            if name is not None and seems_mixed(self.disagrees[rows] | strays):
                mixed.append(name)
        return mixed


def predict(
    bank: Bank,
    images: Sequence[Pixels] = (),
    *,
    features: Tensor | None = None,
    continua: Sequence[Hashable | None] = (),
    router: Router = "blend",
) -> PredictionBatch:
    """Predict each image's domain, task, label, probabilities and novelty.

    A caller that has the images' `features` passes them too. Without images, no backbone runs.
    `continua` names each image's continuum, or is None for an image that stands alone.
    """
    if features is None:
        features = bank.embed(images)
    chosen, parts = bank.choose_domains(features), {}
    for index, rows in rows_by_domain(chosen):
        own = features if len(rows) == len(features) else features[rows]
        names = [continua[row] for row in rows] if continua else ()
        parts[index] = classify(bank.domains[index], own, select(images, rows), names, router)
    batch = PredictionBatch.gather(bank, chosen, parts, novelty_of(bank, features, chosen, parts))
    if bank.thresholds and (continua or router != "blend"):
        return batch.with_decisions_of(predict(bank, images, features=features), bank)
    return batch


def novelty_of(
    bank: Bank, features: Tensor, chosen: Tensor, parts: Mapping[int, Classification]
) -> Tensor:
    """Return the novelty (N,) of images that their `chosen` domains (N,) have classified."""
    found = torch.zeros(len(features), dtype=torch.float64)
    for index, part in parts.items():
        rows, novelty = (chosen == index).nonzero()[:, 0], bank.domains[index].novelty
        chunks = zip(rows.split(CHUNK), part.label.split(CHUNK), strict=True)
        own = torch.cat([novelty(features[some], labels) for some, labels in chunks])
        found[rows] = part.distance.where(is_unknown(part.distance), own)
    return found


def rows_by_domain(chosen: Tensor) -> Iterator[tuple[int, list[int]]]:
    """Yield each domain that was `chosen` (N,), with the indices of its images."""
    for index in chosen.unique().tolist():
        yield index, (chosen == index).nonzero()[:, 0].tolist()
