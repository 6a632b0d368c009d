"""The words by which people name splits, patients and masks, in folders, files and cells."""

import re
from functools import lru_cache

SPLITS = {
    "train": "train", "training": "train", "trainval": "train", "development": "train",
    "val": "val", "valid": "val", "validation": "val", "validate": "val", "dev": "val",
    "test": "test", "testing": "test", "holdout": "test", "heldout": "test",
}  # fmt: skip
FILLERS = {"set", "data", "dataset", "split", "images", "imgs", "list", "ids", "files"}
PATIENTS = {"patient", "pat", "pt", "p", "pid", "subject", "subj", "sub", "participant"}
CASES = {"case", "lesion", "study", "exam", "series", "slide", "scan", "clip", "video", "fold"}
ASPECTS = {
    "site", "centre", "center", "hospital", "clinic", "scanner", "batch", "part", "cohort",
    "left", "right", "l", "r", "od", "os", "ap", "pa", "frontal", "lateral", "cc", "mlo",
    "axial", "coronal", "sagittal", "x", "images", "videos",
}  # fmt: skip
"""Folders with these names sort images by something that is neither their class nor a patient."""
MASKS = {
    "mask", "masks", "seg", "segs", "segmentation", "segmentations", "gt", "groundtruth", "anno",
    "annotation", "annotations", "label", "labels", "superpixels",
}  # fmt: skip
IMAGES = {
    "image",
    "images",
    "img",
    "imgs",
    "frames",
    "scans",
    "original",
    "originals",
    "raw",
    "input",
}


@lru_cache(maxsize=2**12)
def of(name: str) -> tuple[str, ...]:
    """Split a name such as `TrainSet_01` into its words and numbers, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    joined = re.sub(r"(ground|hold|held)[\W_](?=truth|out)", r"\1", spaced)
    return tuple(re.findall(r"[^\W\d_]+|\d+", joined))


def split_mentioned(name: str) -> str:
    """Return the one split that a name such as `ISIC_2019_Training_Input` mentions, or ""."""
    found = {SPLITS.get(word.removesuffix("set")) for word in of(name)} - {None}
    return str(found.pop()) if len(found) == 1 else ""


def split_named(name: str) -> str:
    """Return the split that a name such as `val` or `training_set` is, or ""."""
    return split_mentioned(name) if len(set(of(name)) - FILLERS) == 1 else ""


def starts_with(name: str, vocabulary: set[str]) -> bool:
    """Tell whether a name is one of these words, alone or with a number or letter, as `site_B`."""
    first, *rest = [word for word in of(name) if not word.isdecimal()] or [""]
    return first in vocabulary and all(len(word) <= 2 for word in rest)


def is_id(name: str, vocabulary: set[str]) -> bool:
    """Tell whether a name is one of these words and then an id, as `patient017` or `case-B`."""
    first, *rest = of(name) or [""]
    if first not in vocabulary or not rest:
        return False
    if len(first) < 3:  # `P01` is a patient, and `p16_positive` and `pT1` are classes.
        return all(map(str.isdecimal, rest))
    return any(word.isdecimal() or len(word) == 1 for word in rest)
