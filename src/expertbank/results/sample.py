"""Keeps an even sample of a stream of images for the check of drift, in bounded memory."""

import heapq
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from expertbank.bank import appearance
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import predict, rows_by_domain
from expertbank.evaluation.curation import drift
from expertbank.evaluation.curation.drift import Drift, DriftSample
from expertbank.inference.files import EmbeddedImages
from expertbank.pixels import select
from expertbank.results.files import group_of, name_of

MOST_IMAGES = 2000


class _Kept(NamedTuple):
    lot: float
    name: str
    group: str
    features: Tensor
    traits: Tensor
    label: int | None


class Reservoir:
    """An even random sample of a stream. Each image gets a random number, and the highest stay."""

    def __init__(self, bank: Bank, *, runs_backbones: bool) -> None:
        """Backbones are slow, and only the mix of classes depends on them."""
        self._bank, self._random = bank, Random(0)
        self._runs_backbones = runs_backbones and bank.has_backbones
        self._kept: list[_Kept] = []

    def add(self, batch: EmbeddedImages) -> None:
        lots = [self._random.random() for _ in batch.origins]
        lowest = self._kept[-1].lot if len(self._kept) == MOST_IMAGES else 0
        if not (drawn := [row for row, lot in enumerate(lots) if lot > lowest]):
            return
        origins, pixels, features = batch.at(drawn)
        labels: Sequence[int | None] = [None] * len(drawn)
        if self._runs_backbones:
            labels = predict(self._bank, pixels, features=features).label.tolist()
        for index, rows in rows_by_domain(self._bank.choose_domains(features)):
            traits = appearance.measure(select(pixels, rows), self._bank.domains[index].size)
            for row, look in zip(rows, traits, strict=True):
                origin = origins[row]
                name, group = name_of(origin.file.name, origin.frame), group_of(origin)
                # A row of a tensor would keep the whole tensor alive, so each is copied.
                copies = features[row].clone(), look.clone()
                self._kept.append(_Kept(lots[drawn[row]], name, group, *copies, labels[row]))
        self._kept = heapq.nlargest(MOST_IMAGES, self._kept, key=lambda each: each.lot)

    def drift(self) -> Drift:
        if not self._kept:
            return Drift(False, [], 0, 0.0, [])
        _, names, groups, *tensors, given = zip(*self._kept, strict=True)
        numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
        numbered = torch.tensor([numbers[group] for group in groups])
        features, traits = map(torch.stack, tensors)
        labels = torch.tensor(given) if self._runs_backbones else None
        return drift.assess(self._bank, DriftSample(names, features, traits, labels, numbered))
