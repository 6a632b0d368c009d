"""The images of a labelled source that a bank may fairly be scored on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd
import torch

from expertbank import progress
from expertbank.bank import prediction
from expertbank.bank.bank import Bank
from expertbank.bank.calibration.routers import Sample
from expertbank.bank.storage.manifest import Task
from expertbank.data.dataset import Dataset, arrange, content_digest
from expertbank.data.sources.listing import Selection
from expertbank.data.validation.findings import Case, Finding
from expertbank.errors import DataError, ExpertbankError, UsageError
from expertbank.evaluation import scoring
from expertbank.evaluation.scoring import Evaluation
from expertbank.scratch import scratch
from expertbank.sections import parse
from expertbank.settings import Settings


@dataclass(frozen=True, eq=False)
class HeldOut:
    dataset: Dataset
    rows: pd.DataFrame
    basis: str

    @classmethod
    def ingest(cls, source: str, selection: Selection, bank: Bank, folder: Path) -> Self:
        dataset = Dataset.ingest(source, selection, settings_of(bank.experts[-1].task), folder)
        require_sound(dataset.table)
        rows, basis = _choose(dataset, selection, bank)
        if rows.empty:
            raise DataError(
                f"The bank learned {source}, and its classes were too small to spare a test split. "
                "Evaluate on other labelled images."
            )
        return cls(dataset, rows, basis)

    def score(self, bank: Bank, seed: int = 0) -> Evaluation:
        images = progress.track(self.dataset.pixels(self.rows), "Labelling images", len(self.rows))
        evidence = prediction.look(bank, images)
        return scoring.score(bank, evidence, self.rows.label.tolist(), seed)

    def samples(self, bank: Bank) -> dict[str, Sample]:
        """For each task that has images here."""
        found = {}
        for task in (expert.task for expert in bank.experts):
            if len(rows := self.rows[self.rows.label.isin(task.classes)]):
                images = self.dataset.pixels(rows)
                features = bank.trunk.embed(images, len(rows), task.scale.size)
                targets = torch.tensor(list(map(task.classes.index, rows.label)))
                found[task.name] = Sample(features, targets, images)
        return found


@contextmanager
def regression_set(source: str, splits: tuple[str, ...], bank: Bank) -> Iterator[HeldOut]:
    with scratch() as folder:
        try:
            images = HeldOut.ingest(source, Selection(splits=splits), bank, folder)
        except (DataError, UsageError) as error:  # The policy's fault, and not the new task's
            blame = "The policy's regression set cannot be used."
            raise ExpertbankError(
                f"{blame} {error}", anonymous=f"{blame} {error.anonymous}"
            ) from error
        yield images


@dataclass(frozen=True)
class Regression:
    """Each task's accuracy on the regression set's single images, before a change and after it."""

    before: dict[str, float]
    after: dict[str, float]

    @classmethod
    def measure(cls, source: str | None, champion: Bank | None, grown: Bank) -> Self:
        if not source or champion is None:
            return cls({}, {})
        with regression_set(source, ("test",), champion) as images:
            before, after = (images.score(bank) for bank in (champion, grown))
        if not before.accuracies:
            raise ExpertbankError("The policy's regression set has none of the champion's classes.")
        return cls(before.of().by_task, after.of().by_task if after.accuracies else {})

    @property
    def losses(self) -> dict[str, float]:
        return {task: was - self.after.get(task, 0) for task, was in self.before.items()}


def require_sound(table: pd.DataFrame) -> None:
    faulty = table[(table.fault != "") | (table.label == "")].drop_duplicates(["row", "file"])
    refuse("These cannot be evaluated", list(map(Case, faulty.left_out, faulty.row, faulty.file)))


def refuse(title: str, cases: list[Case]) -> None:
    """If there are any."""
    if cases:
        finding = Finding(title, True, cases)
        raise DataError(
            "\n".join(finding.lines()), anonymous="\n".join(finding.anonymous().lines())
        )


def _choose(dataset: Dataset, selection: Selection, bank: Bank) -> tuple[pd.DataFrame, str]:
    """A source that the bank learned is known by its digest, and split again as it was then."""
    images = dataset.images
    if images.given_split.isin(selection.splits).any():
        return images, f"the source's {images.given_split.iloc[0]} split"
    used: set[str] = set()
    for task in (expert.task for expert in bank.experts):
        part = arrange(dataset.table[dataset.table.label.isin(task.classes)], settings_of(task))
        if content_digest(part[part.split != ""]) == task.digest:
            used |= set(part.fingerprint[part.split != "test"])
    if used:
        return images[~images.fingerprint.isin(used)], "those that learning held out for testing"
    return images, "the whole source, as it gives no test split and the bank did not learn from it"


def settings_of(task: Task) -> Settings:
    return parse(Settings, task.settings, origin=f"The settings of {task.name}")
