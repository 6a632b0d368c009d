"""`evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from expertbank import progress
from expertbank.api import models
from expertbank.bank import prediction, scoring
from expertbank.bank.bank import Bank
from expertbank.bank.manifest import Task
from expertbank.bank.scoring import Evaluation
from expertbank.data.dataset import Dataset, arrange, content_digest
from expertbank.data.findings import Case, Finding
from expertbank.data.listing import Selection
from expertbank.errors import DataError
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, Settings, parse


@dataclass(frozen=True)
class Result(Evaluation):
    basis: str
    """Which of the source's images were evaluated."""
    left_out: int
    """Blank video frames, and copies of one image under two labels."""


def evaluate(
    source: Path | str,
    *,
    classes: Sequence[str | int] = (),
    model: Path | str | int = "champion",
    seed: int = 0,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Result:
    """Score a version on a labelled source, keeping to held-out images where it can tell them."""
    with scratch() as folder:
        loaded = models.load(model, bank, home, folder)
        selection = Selection(tuple(map(str, classes)), test_only=True)
        settings = _settings(loaded.experts[-1].task)
        dataset = Dataset.ingest(str(source), selection, settings, folder / "dataset")
        _require_sound(dataset.table)
        rows, basis = _held_out(dataset, loaded)
        if rows.empty:
            raise DataError(f"{source} has no held-out image to evaluate.")
        images = progress.track(dataset.pixels(rows), "Labelling images", len(rows))
        evidence = prediction.look(loaded, images)
    score = scoring.score(loaded, evidence, rows.label.tolist(), seed)
    return Result(**vars(score), basis=basis, left_out=len(dataset.table) - len(dataset.images))


def _require_sound(table: pd.DataFrame) -> None:
    faulty = table[(table.fault != "") | (table.label == "")].drop_duplicates(["row", "file"])
    cases = list(map(Case, faulty.left_out, faulty.row, faulty.file))
    if cases:
        raise DataError("\n".join(Finding("These cannot be evaluated", True, cases).lines()))


def _held_out(dataset: Dataset, bank: Bank) -> tuple[pd.DataFrame, str]:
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
        return images[
            ~images.fingerprint.isin(used)
        ], "the images that learning held out for testing"
    return images, "the whole source, which has no test split and is none that the bank learned"


def _settings(task: Task) -> Settings:
    return parse(Settings, task.settings, origin=f"The settings of {task.name}")
