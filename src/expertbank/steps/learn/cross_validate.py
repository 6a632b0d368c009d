"""Trains and loads the stand-ins of a new expert, one for each fold that is held out."""

from functools import cached_property
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from expertbank.bank import images
from expertbank.bank.calibration.folds import Fold
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_expert, save_expert
from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples
from expertbank.evaluation.harmful_views import Views, harmful_kinds
from expertbank.settings import ChangeKind
from expertbank.steps.learn import embed
from expertbank.steps.learn.plan import Plan
from expertbank.steps.workspace import Workspace

ENOUGH_GROUPS = 300
"""No more folds are held out once each class has this many patients, videos or images in them."""
TRIED_IMAGES = 400
"""So many images, with their views, show whether a kind of change is harmful."""


class CrossValidation:
    """The stand-ins stay in scratch space, as together they would tell each fold's images apart."""

    def __init__(self, work: Workspace) -> None:
        self._work, self.plan = work, Plan.read(work)
        self._examples = Examples.of(Dataset.open(work.dataset), self.plan.settings)
        self._every: TrainingSet = embed.load_training_set(work, self._examples)
        self._fold_of = torch.tensor(self._examples.rows.fold.to_numpy())

    @cached_property
    def harmful_kinds(self) -> list[ChangeKind]:
        """The kinds of change that alter this task's finding. Their views are not learned."""
        rows, kinds = self._examples.rows, self.plan.settings.views.kinds
        if not kinds or len(self.plan.task.classes) == 1:
            return []
        # Rows are in the order of their hashes, so the first of each class are a fair draw.
        share = max(TRIED_IMAGES // len(self.plan.task.classes), 2)
        tried = rows.image.isin(rows[rows.view == 0].groupby("label").head(share).image)
        some = self._every.where(torch.tensor(tried.to_numpy()))
        with images.one_thread():
            return [
                kinds[each] for each in harmful_kinds(Views(some, self._fold_of, self._changes))
            ]

    @cached_property
    def training(self) -> TrainingSet:
        """All that the expert learns from."""
        harmful = list(map(self.plan.settings.views.kinds.index, self.harmful_kinds))
        return self._every.where(~self._changes[:, harmful].any(dim=1))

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
        every, rows = self._every, self._examples.rows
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

    @cached_property
    def _changes(self) -> Tensor:
        return torch.from_numpy(self._examples.changes())

    def _folder(self, number: int) -> Path:
        return self._work.features / f"stand-in-{number}"
