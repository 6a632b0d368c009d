"""The images of a labelled source that a bank may fairly be scored on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from expertbank import progress
from expertbank.bank import prediction, scoring
from expertbank.bank.bank import Bank
from expertbank.bank.manifest import Task
from expertbank.bank.scoring import Evaluation
from expertbank.data.dataset import Dataset, arrange, content_digest
from expertbank.data.findings import Case, Finding
from expertbank.data.listing import Selection
from expertbank.errors import DataError, ExpertbankError, UsageError
from expertbank.scratch import scratch
from expertbank.settings import Settings, parse


@dataclass(frozen=True, eq=False)
class HeldOut:
    dataset: Dataset
    rows: pd.DataFrame
    basis: str

    @classmethod
    def ingest(cls, source: str, classes: tuple[str, ...], bank: Bank, folder: Path) -> Self:
        selection, settings = Selection(classes, test_only=True), _settings(bank.experts[-1].task)
        dataset = Dataset.ingest(source, selection, settings, folder)
        _require_sound(dataset.table)
        rows, basis = _choose(dataset, bank)
        if rows.empty:
            raise DataError(
                f"The bank learned {source}, and its classes were too small to spare a test split. "
                "Evaluate on other labelled images."
            )
        return cls(dataset, rows, basis)

    def score(self, bank: Bank, seed: int = 0) -> Evaluation:
        images = progress.track(self.dataset.pixels(self.rows), "Labelling images", len(self.rows))
        return scoring.score(bank, prediction.look(bank, images), self.rows.label.tolist(), seed)


def regression_losses(source: str | None, champion: Bank | None, grown: Bank) -> dict[str, float]:
    """The accuracy on single images that each of the champion's tasks loses."""
    if not source or champion is None:
        return {}
    with scratch() as folder:
        try:
            images = HeldOut.ingest(source, (), champion, folder)
        except (DataError, UsageError) as error:  # The policy's fault, and not the new task's
            blame = "The policy's regression set cannot be used."
            raise ExpertbankError(
                f"{blame} {error}", anonymous=f"{blame} {error.anonymous}"
            ) from error
        before, after = (images.score(bank) for bank in (champion, grown))
    if not before.accuracies:
        raise ExpertbankError("The policy's regression set has none of the champion's classes.")
    now = after.of().by_task if after.accuracies else {}
    return {task: accuracy - now.get(task, 0) for task, accuracy in before.of().by_task.items()}


def _require_sound(table: pd.DataFrame) -> None:
    faulty = table[(table.fault != "") | (table.label == "")].drop_duplicates(["row", "file"])
    if cases := list(map(Case, faulty.left_out, faulty.row, faulty.file)):
        finding = Finding("These cannot be evaluated", True, cases)
        raise DataError(
            "\n".join(finding.lines()), anonymous="\n".join(finding.anonymous().lines())
        )


def _choose(dataset: Dataset, bank: Bank) -> tuple[pd.DataFrame, str]:
    """A source that the bank learned is known by its digest, and split again as it was then."""
    images = dataset.images
    if (images.given_split == "test").any():
        return images, "the source's test split"
    used: set[str] = set()
    for task in (expert.task for expert in bank.experts):
        part = arrange(dataset.table[dataset.table.label.isin(task.classes)], _settings(task))
        if content_digest(part[part.split != ""]) == task.digest:
            used |= set(part.fingerprint[part.split != "test"])
    if used:
        return images[~images.fingerprint.isin(used)], "those that learning held out for testing"
    return images, "the whole source, as it gives no test split and the bank did not learn from it"


def _settings(task: Task) -> Settings:
    return parse(Settings, task.settings, origin=f"The settings of {task.name}")
