"""The table that the expectations read: each ingested row, with facts about its class and group."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

APPEARANCE = ["brightness", "redness", "contrast"]
STANDARD_ERRORS = 3


def facts(table: pd.DataFrame, domain_labels: Collection[str]) -> pd.DataFrame:
    """Add the facts as columns. One that does not apply to a row is null, and so not checked."""
    used = table[table.split != ""]
    learned = used[used.split != "test"]
    labels = sorted(set(table.label) - {""})

    def by_class(values: "pd.Series[Any]") -> "pd.Series[float]":
        return table.label.map(values.reindex(labels, fill_value=0)).astype(float)

    class_train = by_class(used.label[used.split == "train"].value_counts())
    is_video = table.frame >= 0
    return table.assign(
        fault=table.fault.where(table.fault != ""),
        label=table.label.where(table.label != ""),
        labelled=(table.label != "") | (table.fault != ""),
        other_spelling=table.label.map(_other_spellings(labels, domain_labels)),
        class_train=class_train,
        class_val=by_class(used.label[used.split == "val"].value_counts()),
        class_learned=by_class(learned.label.value_counts()),
        class_learned_groups=by_class(learned.groupby("label").group.nunique()),
        class_groups=by_class(used.groupby("label").group.nunique()),
        imbalance=class_train.max() / class_train.where(class_train > 0),
        test_shift=by_class(_test_shift(used)),
        contrast=table.contrast.where(~is_video),
        group_splits=used.given_split.where(used.given_split != "")
        .groupby(used.group)
        .transform("nunique"),
        group_name=("patient, " + table.patient + ",").where(table.patient != "", "video"),
        twin=_twins(table[table.conflicting]),
    )


def _other_spellings(labels: list[str], domain_labels: Collection[str]) -> dict[str, str]:
    first = {label.casefold(): (label, f"the domain's {label!r}") for label in domain_labels}
    clashes = {}
    for label in labels:
        spelling, described = first.setdefault(label.casefold(), (label, repr(label)))
        if spelling != label:
            clashes[label] = described
    return clashes


def _test_shift(used: pd.DataFrame) -> "pd.Series[float]":
    """Return how far each class's test means differ beyond chance, in training deviations."""
    train, test = (used[used.split == split].groupby("label") for split in ("train", "test"))
    gaps = (test[APPEARANCE].mean() - train[APPEARANCE].mean()).abs()
    shift = (gaps / train[APPEARANCE].std().clip(lower=1)).max(axis=1)
    chance = STANDARD_ERRORS * np.sqrt(1 / train.group.nunique() + 1 / test.group.nunique())
    beyond: pd.Series[float] = (shift - chance).clip(lower=0).fillna(0)
    return beyond


def _twins(conflicting: pd.DataFrame) -> "pd.Series[str]":
    """Return, for each conflicting copy, another copy that it conflicts with."""
    described = conflicting.file + " (" + conflicting.label + " " + conflicting.given_split
    described = described.str.rstrip() + ")"
    claim = conflicting.label + "/" + conflicting.given_split
    first, last = (
        described.groupby(conflicting.fingerprint).transform(e) for e in ("first", "last")
    )
    return last.where(claim == claim.groupby(conflicting.fingerprint).transform("first"), first)
