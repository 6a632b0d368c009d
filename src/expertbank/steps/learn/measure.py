"""Runs a bank on its new task's held-out images: the test split, and cross-validation's folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd
import torch

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.bank.experts.expert import Sample
from expertbank.data import attributes
from expertbank.data.dataset import Dataset
from expertbank.evaluation.clinical.answers import Answers
from expertbank.evaluation.clinical.measurement import Measurement
from expertbank.evaluation.clinical.paired import Paired
from expertbank.evaluation.outputs import Outputs
from expertbank.evaluation.truth import Truth
from expertbank.held_out.images import answers_of
from expertbank.steps.learn import embed
from expertbank.steps.learn.cross_validate import Folded
from expertbank.steps.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Split:
    """Some of the task's images, and what the bank or its stand-ins made of them."""

    rows: pd.DataFrame
    samples: Sequence[Sample]
    outputs: Outputs
    truth: Truth
    answers: Answers

    @classmethod
    def of(
        cls, bank: Bank, task: str, parts: Sequence[tuple[Bank, Sample]], rows: pd.DataFrame
    ) -> Self:
        """Each of `parts` is a sample, and the bank that has not learned from it."""
        outputs = Outputs.join([Outputs.of(own, each.features, each.images) for own, each in parts])
        samples = [sample for _, sample in parts]
        truth = Truth.of_task(bank, task, torch.cat([each.targets for each in samples]))
        return cls(rows, samples, outputs, truth, answers_of(bank, outputs, truth, rows))

    def against(self, champion: Bank, domain: str) -> Paired | None:
        """Compare with the champion on the same images, if it knows some of their classes."""
        if not (truth := Truth.of_domain(champion, domain, self.truth.names)).is_learned.any():
            return None
        outputs = Outputs.join([Outputs.of(champion, e.features, e.images) for e in self.samples])
        return Paired.of(answers_of(champion, outputs, truth, self.rows), self.answers)


def measure(
    bank: Bank, trials: Sequence[Trial], folded: Folded, work: Workspace, champion: Bank | None
) -> tuple[dict[str, Split], dict[str, Measurement]]:
    """Return the splits `val` and any `test`, and their figures.

    The last of them is compared with the champion.
    """
    task, data = trials[0].task, Dataset.open(work.dataset)
    validation, views = _cross_validation(bank, trials, folded)
    splits = {"val": validation}
    if len((test := embed.load_test(work)).targets):
        splits["test"] = Split.of(bank, task, [(bank, test)], data.split("test"))
    last = splits.get("test", validation)
    against = last.against(champion, bank.domain_of(task).name) if champion else None
    return splits, {
        name: Measurement.from_answers(
            split.answers,
            attributes.publishable(data, split.rows),
            against if split is last else None,
            _robustness(validation, views) if views and split is validation else None,
        )
        for name, split in splits.items()
    }


def _cross_validation(
    bank: Bank, trials: Sequence[Trial], folded: Folded
) -> tuple[Split, Split | None]:
    """Run each fold's stand-in on the fold's images, and on the first view of each that has one."""
    task, (folds, rows) = trials[0].task, folded
    unseen = [fold.unseen_by(bank.expert(task)) for fold in folds]
    images = rows[torch.cat(unseen).numpy()]
    validation = Split.of(bank, task, [(trial.bank, trial.sample) for trial in trials], images)

    is_view = ((rows.view == 1) & rows.index.isin(images.index)).to_numpy()
    masks = torch.tensor(is_view).split([len(each) for each in unseen])
    used = [
        fold.sample[mask] for fold, mask, own in zip(folds, masks, unseen, strict=True) if own.any()
    ]
    views = [(t.bank, each) for t, each in zip(trials, used, strict=True) if len(each.targets)]
    return validation, Split.of(bank, task, views, rows[is_view]) if views else None


def _robustness(images: Split, views: Split) -> Paired | None:
    return Paired.of(images.answers[images.rows.index.get_indexer(views.rows.index)], views.answers)
