"""The command `audit`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from expertbank import progress
from expertbank.bank import input_size
from expertbank.bank.storage.serialization import load_trunk
from expertbank.bank.trunk.trunk import Trunk
from expertbank.data.dataset import Dataset
from expertbank.data.examples import deal_folds
from expertbank.data.layouts.listing import Selection
from expertbank.data.source import Source
from expertbank.data.sources.choices import Columns, Layout
from expertbank.errors import DataError
from expertbank.evaluation.curation.audit import Verdicts, judge_labels
from expertbank.inference.files import Skipped
from expertbank.registry.store import Registry
from expertbank.reports import pages, pictures
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, Settings
from expertbank.spelling import printable
from expertbank.steps.learn.choose_trunk import new_trunk

FOLDS = 5
FEWEST_ON_PAGE, MOST_ON_PAGE = 24, 300


@dataclass(frozen=True)
class AuditedLabel:
    path: str
    label: str
    suggested: str
    """The class that the other patients' images speak for. It may be `label` itself."""
    score: float
    """From 0 to 1, how little they support `label`. It ranks, and is no probability."""
    suspect: bool
    patient: str | None
    frame: int | None


class Audit(list[AuditedLabel]):
    """A row for each image and sampled frame, the most suspect first."""

    report: str | None = None
    skipped: Skipped


def audit(
    source: Path | str,
    *,
    classes: Sequence[str | int] = (),
    report: Path | str | None = None,
    table: str | None = None,
    columns: Columns | None = None,
    images: Path | str | None = None,
    settings: Settings | Path | str | None = None,
    seed: int = 0,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Audit:
    """Rank a source's labels by how likely they are to be wrong. Nothing is changed.

    Each label is judged from the other patients' images. The bank lends only its trunk, if it has
    one yet. A page of the most suspect images is written only if `report` names a file for it.
    """
    pages.require_name(report)
    chosen = Settings.of(settings)
    with scratch() as folder:
        fetched = Source.fetch(str(source), folder, Layout.given(table, columns, images))
        data = Dataset.read(fetched, Selection(tuple(map(str, classes))), chosen, folder / "data")
        rows, side = _labelled_rows(data), input_size.side_of(*data.median_shape)
        trunk = _trunk(Registry(bank, home), chosen, side, folder)
        pixels = progress.track(data.pixels(rows), "Analysing the images", len(rows))
        features = trunk.embed(pixels, len(rows), chosen.trunk.size or input_size.choose(side).size)

        labels, folds = rows.label.factorize(sort=True)[0], deal_folds(rows, FOLDS, seed)
        verdicts = judge_labels(features, torch.tensor(labels), torch.tensor(folds))
        rows = _ranked(rows, verdicts)
        result = Audit(_audited(row, printable(fetched.base)) for row in rows.itertuples())
        result.skipped = _skipped(data, printable(fetched.base))
        if report:
            shown = rows.head(min(max(rows.suspect.sum(), FEWEST_ON_PAGE), MOST_ON_PAGE))
            cards = zip(result, map(pictures.of_image, data.pixels(shown)), strict=False)
            page = pages.render("audit.html", audit=result, cards=list(cards), source=fetched.name)
            result.report = pages.try_to_write_private(page, Path(report))
    return result


def _labelled_rows(data: Dataset) -> pd.DataFrame:
    """Return the rows of all splits, with the copies that `learn` would leave out."""
    rows = data.table[(data.table.split != "") | data.table.conflicting | data.table.copies_test]
    if rows.empty:
        data.require_labelled()
    rows = rows.assign(group=rows.group.where(rows.group != "", rows.fingerprint))
    if rows.label.nunique() < 2 or rows.group.nunique() < FOLDS:
        raise DataError(
            f"An audit needs two classes, and {FOLDS} patients, videos or images. The source has "
            f"{rows.label.nunique()} and {rows.group.nunique()}."
        )
    return rows


def _trunk(registry: Registry, settings: Settings, side: int, folder: Path) -> Trunk:
    asks_for_one = settings.trunk.name or settings.trunk.weights
    if not asks_for_one and (champion := registry.find()):
        return load_trunk(registry.download(champion, folder))
    return new_trunk(settings.trunk, side, "The audit")


def _ranked(rows: pd.DataFrame, verdicts: Verdicts) -> pd.DataFrame:
    names = sorted(set(rows.label))
    return rows.assign(
        score=verdicts.scores.numpy(),
        suggested=[names[index] for index in verdicts.suggested.tolist()],
        suspect=verdicts.is_suspect.numpy(),
    ).sort_values("score", ascending=False, kind="stable")


def _audited(row: Any, base: str) -> AuditedLabel:
    path, frame = os.path.join(base, row.file), None if row.frame < 0 else row.frame
    return AuditedLabel(
        path, row.label, row.suggested, row.score, row.suspect, row.patient or None, frame
    )


def _skipped(data: Dataset, base: str) -> Skipped:
    faulty = data.table[(data.table.fault != "") | (data.table.label == "")]
    paths = (os.path.join(base, file) for file in faulty.file)
    return Skipped(dict(zip(paths, faulty.left_out, strict=True)))
