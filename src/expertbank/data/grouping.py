"""Finds the images that belong together, and so must stay in one split."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from expertbank import spelling
from expertbank.data.near_duplicates import Gallery


def identify(table: pd.DataFrame) -> pd.DataFrame:
    """Fill in each row's patient and case from its DICOM file, where its table leaves them open."""
    is_named, in_files = table.patient != "", table.dicom_patient
    if len(set(in_files)) == 1 and (table.case != "").all():  # An anonymiser gave all one id.
        in_files = table.patient
    # Cases may be numbered within each patient, so they count only where some row needs them.
    case = table.case.where(table.case.isin(table.case[~is_named]), "")
    patient = table.patient.where(is_named, in_files)
    if len(set(table.study) - {""}) > 1:
        case = case.where((case != "") | (patient != ""), table.study)
    return table.assign(patient=patient, case=case).drop(columns=["dicom_patient", "study"])


def patient_names(images: pd.DataFrame) -> pd.Series[str]:
    """Return each image's patient, or its case where no patient is named."""
    return images.patient.where(images.patient != "", images.case)


def patients(images: pd.DataFrame) -> set[str]:
    """Return the spelling keys of the patients."""
    return set(map(spelling.key, patient_names(images))) - {""}


def numbered(images: pd.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return a number for each image's group, and one for its patient, or -1 if none is named."""
    keys = patient_names(images).map(spelling.key)
    return images.group.factorize()[0], keys.where(keys != "").factorize()[0]


def source_groups(images: pd.DataFrame) -> list[str]:
    """Return each image's group: all that share a patient, a case, a file or its pixels."""
    ids = (map(spelling.key, images[name].tolist()) for name in ("patient", "case"))
    return _linked(images.fingerprint.tolist(), [*ids, images.file.tolist()])


def with_near_duplicates(images: pd.DataFrame) -> pd.DataFrame:
    """Return the columns `group`, `copies_test` and `looks_alike`.

    A group joins the source's groups whose stills are nearly the same. A scene that holds most of
    a class joins none: such a class looks alike throughout, and could not be split at all.
    """
    stills = images[images.frame < 0]
    if stills.empty:
        return pd.DataFrame({"group": images.source_group}).assign(
            copies_test=False, looks_alike=False
        )
    gallery = Gallery(stills.thumbnail)
    stills = stills.assign(scene=gallery.scenes(), at=range(len(stills)))
    by_scene = stills.groupby(["scene", "label"]).source_group.transform("nunique")
    is_most = (by_scene > 1) & (
        2 * by_scene > stills.groupby("label").source_group.transform("nunique")
    )
    looks_alike = stills.scene.isin(stills.scene[is_most])

    tests = stills[(stills.given_split == "test") & ~looks_alike]
    learned = stills[stills.given_split.isin(["train", "val"]) & stills.scene.isin(tests.scene)]
    copied = gallery.has_copy(
        learned["at"].tolist(), tests["at"][tests.scene.isin(learned.scene)].tolist()
    )
    scenes = stills.scene.astype(str).where(~looks_alike, "").reindex(images.index, fill_value="")
    return pd.DataFrame({
        "group": _linked(images.source_group.tolist(), [scenes.tolist()]),
        "copies_test": images.index.isin(learned.index[copied] if copied else []),
        "looks_alike": looks_alike.reindex(images.index, fill_value=False),
    }, index=images.index)  # fmt: skip


def _linked(names: list[str], columns: Iterable[Iterable[str]]) -> list[str]:
    """Join the names of rows that share a value in any column.

    A set takes its smallest name. These are fingerprints, so ids and order make no difference.
    """
    linked = DisjointSet(names)
    for column in columns:
        first: dict[str, str] = {}
        for key, name in zip(column, names, strict=True):
            if key and (other := first.setdefault(key, name)) != name:
                linked.merge(other, name)
    smallest: dict[str, str] = {}
    for group in linked.subsets():
        smallest |= dict.fromkeys(group, min(group))
    return [smallest[name] for name in names]
