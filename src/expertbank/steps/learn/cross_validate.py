"""Trains and loads the stand-ins of a new expert, one for each fold that is held out."""

from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd
import torch

from expertbank.bank import images
from expertbank.bank.calibration.folds import Fold
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_expert, save_expert
from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples
from expertbank.steps.learn import embed
from expertbank.steps.learn.choose_views import harmful_views
from expertbank.steps.learn.plan import Plan
from expertbank.steps.workspace import Workspace

ENOUGH_GROUPS = 300
"""No more folds are held out once each class has this many patients, videos or images in them."""


class Folded(NamedTuple):
    """The folds that were held out, and the dataset's rows for their images and views in order."""

    folds: list[Fold]
    rows: pd.DataFrame

    @classmethod
    def load(cls, work: Workspace) -> Self:
        """Keep only these folds' features, which for a large task are a small part of all."""
        cross_validation = CrossValidation(work)
        return cls(cross_validation.folds(), cross_validation.rows())


class CrossValidation:
    """The stand-ins stay in scratch space, as together they would tell each fold's images apart."""

    def __init__(self, work: Workspace) -> None:
        self._work, self.plan = work, Plan.read(work)
        self._examples = Examples.of(Dataset.open(work.dataset), self.plan.settings)
        self.training: TrainingSet = embed.load_training_set(work, self._examples)
        if harmful := harmful_views(work):
            self._examples = self._examples.without(harmful)
            features = self.training.features[self._examples.rows.index.tolist()]
            self.training = embed.training_set(self._examples, features)
        self._fold_of = torch.tensor(self._examples.rows.fold.to_numpy())

    def numbers(self) -> list[int]:
        """Return the folds to hold out. A large task needs only the first."""
        rows, numbers = self._examples.rows, []
        if self.plan.backbone:  # It is measured on the validation split alone.
            rows = rows.assign(group=rows.group.where(rows.split == "val"))
        for number in sorted(set(rows.fold)):
            numbers.append(number)
            held_out = rows.group.where(rows.fold.isin(numbers))
            if held_out.groupby(rows.label).nunique().min() >= ENOUGH_GROUPS:
                break
        return numbers

    def stand_in(self, number: int) -> Expert:
        """Return the expert that learned from all other folds, and train it if nobody has yet."""
        if not manifest.holds_bank(folder := self._folder(number)):
            others = self.training.where(self._fold_of != number)
            with images.one_thread():
                save_expert(Expert.fit(self.plan.task, others), folder)
        return load_expert(folder)

    def folds(self) -> list[Fold]:
        every, rows = self.training, self._examples.rows
        sample = Sample(every.features, every.targets, self._examples)
        columns = every.groups, every.is_view, torch.tensor((rows.split == "val").to_numpy())
        masks = {number: self._fold_of == number for number in self.numbers()}
        return [
            Fold(self.stand_in(number), sample[mask], *(column[mask] for column in columns))
            for number, mask in masks.items()
        ]

    def rows(self) -> pd.DataFrame:
        """Return the rows of `folds` in order. An image and its views have its dataset's index."""
        rows = self._examples.rows.set_index("image")
        return pd.concat([rows[rows.fold == number] for number in self.numbers()])

    def _folder(self, number: int) -> Path:
        return self._work.features / f"stand-in-{number}"
