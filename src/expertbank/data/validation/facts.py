"""The table that the expectations read: each ingested row, with facts about its class and group."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from expertbank import spelling
from expertbank.data.dataset import Dataset
from expertbank.pixels import DisplayRange, Scaling

APPEARANCE = ["brightness", "redness", "contrast"]
STANDARD_ERRORS = 3
MASK_FLATNESS, SCAN_FLATNESS = 0.93, 0.8
"""The least share of a mask's pixels that are at a few levels, and the most of a scan's."""


def facts(dataset: Dataset, domain_labels: Collection[str]) -> pd.DataFrame:
    """Add the facts as columns. One that does not apply to a row is null, and so not checked."""
    table = dataset.table.drop(columns="thumbnail", errors="ignore")
    used = table[table.split != ""]
    learned = used[used.split != "test"]
    labels = sorted(set(table.label) - {""})
    # A class none of whose files can be read is empty for that reason, which is reported already.
    readable = sorted(set(table.label[table.fault == ""]) - {""})

    def by_class(values: pd.Series[Any]) -> pd.Series[float]:
        return table.label.map(values.reindex(readable, fill_value=0)).astype(float)

    class_train = by_class(used.label[used.split == "train"].value_counts())
    is_video = table.frame >= 0
    return table.assign(
        fault=table.fault.where(table.fault != ""),
        label=table.label.where(table.label != ""),
        labelled=(table.label != "") | (table.fault != ""),
        other_spelling=table.label.map(_quoted(spelling.zero_padded(labels, domain_labels))),
        other_id=table.patient.map(_quoted(spelling.zero_padded(table.patient.unique()))),
        class_train=class_train,
        class_val=by_class(used.label[used.split == "val"].value_counts()),
        class_learned=by_class(learned.groupby("label").fingerprint.nunique()),
        class_learned_groups=by_class(learned.groupby("label").group.nunique()),
        class_groups=by_class(used.groupby("label").group.nunique()),
        imbalance=class_train.max() / class_train.where(class_train > 0),
        test_shift=by_class(_test_shift(used)),
        contrast=table.contrast.where(~is_video),
        group_splits=used.given_split.where(used.given_split != "")
        .groupby(used.source_group)
        .transform("nunique"),
        group_name=("patient, " + table.patient + ",").where(
            table.patient != "", ("case, " + table.case + ",").where(table.case != "", "video")
        ),
        mask_like=_looks_like_masks(used[used.frame < 0]),
        range_ratio=_range_ratio(table, dataset.origin.scaling),
        twin=_twins(table[table.conflicting]),
    )


def _quoted(names: dict[str, str]) -> dict[str, str]:
    return {name: repr(other) for name, other in names.items()}


def _looks_like_masks(stills: pd.DataFrame) -> pd.Series[bool]:
    """Tell which images have only a few levels, in a class whose others are plainly scans."""
    scans = (stills.flatness < SCAN_FLATNESS).groupby(stills.label).transform("mean")
    return (stills.flatness >= MASK_FLATNESS) & (stills.contrast > 0) & (scans >= 0.2)


def _range_ratio(table: pd.DataFrame, scaling: Scaling) -> pd.Series[float]:
    """Return the width of each deep image's own display range, over that of the task's."""
    shared = scaling.white - scaling.black if isinstance(scaling, DisplayRange) else np.nan
    return ((table.white - table.black) / shared).where(table.frame < 0)


def _test_shift(used: pd.DataFrame) -> pd.Series[float]:
    """Return how far each class's test means differ beyond chance, in training deviations."""
    train, test = (used[used.split == split].groupby("label") for split in ("train", "test"))
    gaps = (test[APPEARANCE].mean() - train[APPEARANCE].mean()).abs()
    shift = (gaps / train[APPEARANCE].std().clip(lower=1)).max(axis=1)
    chance = STANDARD_ERRORS * np.sqrt(1 / train.group.nunique() + 1 / test.group.nunique())
    beyond: pd.Series[float] = (shift - chance).clip(lower=0).fillna(0)
    return beyond


def _twins(conflicting: pd.DataFrame) -> pd.Series[str]:
    """Return, for each conflicting copy, another copy that it conflicts with."""
    described = conflicting.file + " (" + conflicting.label + " " + conflicting.given_split
    described = described.str.rstrip() + ")"
    claim = conflicting.label + "/" + conflicting.given_split
    first, last = (
        described.groupby(conflicting.fingerprint).transform(e) for e in ("first", "last")
    )
    return last.where(claim == claim.groupby(conflicting.fingerprint).transform("first"), first)
