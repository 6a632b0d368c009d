"""What each level of a tree's folders holds: the classes, the splits, patients, or none of them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from expertbank import spelling
from expertbank.data.layouts import words
from expertbank.errors import DataError

MANY_FOLDERS = 10
FEWEST_CASES = 5
"""Fewer folders than this in a class, with names of any kind, are its subtypes and not patients."""
PASSED_THROUGH = ("images", "imgs", "img")
AMBIGUOUS = "could each be the classes"
Folders = tuple[str, ...]
Names = list[set[str]]
"""The folders' names, level by level."""


def folders_of(file: str) -> Folders:
    """Return a file's folders, without those that say nothing: `images`, or `train` again."""
    folders = file.split("/")[:-1]
    return tuple(
        name
        for above, name in pairwise(["", *folders])
        if name.lower() not in PASSED_THROUGH
        and not (name == above and words.split_mentioned(name))
    )


@dataclass(frozen=True)
class Levels:
    """What the levels of a tree's folders hold. The top level is 0."""

    label: int | None
    split: int | None
    case: int | None
    others: tuple[int, ...]
    """The levels that sort the images by something else, such as a site."""
    has_shared_ids: bool
    """Whether folders of one name are one patient, in whichever class or split they lie."""

    @classmethod
    def of(cls, paths: list[Folders], classes: Sequence[str], *, by_case: bool) -> Self:
        names = _names(paths)
        wanted = set(map(spelling.key, classes))
        matches = [len(wanted.intersection(map(spelling.key, each))) for each in names]
        label = matches.index(max(matches)) if any(matches) else None
        split = next((n for n in range(len(names)) if n != label and _are_splits(names, n)), None)
        free = [level for level in range(len(names)) if level != split]
        if label is None:
            label = _class_level(paths, names, free)
        rest = [level for level in free if level != label and len(names[level]) > 1]
        cases = (level for level in rest if by_case and _are_cases(paths, names, level, label))
        case = min(
            cases, key=lambda level: not _are_ids(names[level], words.PATIENTS), default=None
        )
        has_shared_ids = case is not None and (
            (label is not None and case < label)
            or _are_ids(names[case], words.PATIENTS)
            or _have_long_numbers(names[case])
        )
        return cls(label, split, case, tuple(n for n in rest if n != case), has_shared_ids)

    @classmethod
    def beside_table(cls, paths: list[Folders], *, by_split: bool, by_case: bool) -> Self:
        """Find the splits and the patients of images whose table gives only their labels."""
        levels = list(enumerate(_names(paths)))
        splits = (n for n, each in levels if by_split and _are_several_splits(each))
        cases = (
            n
            for n, each in levels
            if _are_ids(each, words.PATIENTS | words.CASES)
            or (_have_long_numbers(each) and len(each) >= MANY_FOLDERS)
        )
        case = next(cases, None) if by_case else None
        has_shared_ids = case is not None and not _are_ids(levels[case][1], words.CASES)
        return cls(None, next(splits, None), case, (), has_shared_ids)

    def annotate(self, path: Folders) -> dict[str, Any]:
        """Return the fields of the annotation of a file in these folders."""
        label, split, case = (
            path[level] if level is not None and level < len(path) else ""
            for level in (self.label, self.split, self.case)
        )
        if self.split is not None and not words.split_mentioned(split):
            return {"fault": "lies outside the folders that are named train, val and test"}
        if spelling.printable(label) != label:
            return {"fault": "lies in a class folder whose name is not UTF-8: rename the folder"}
        if case and not self.has_shared_ids:
            case = "/".join(path[: (self.case or 0) + 1])
        others = {f"folder {n + 1}": spelling.tidy(path[n]) for n in self.others if n < len(path)}
        return {
            "label": spelling.tidy(label),
            "split": words.split_mentioned(split),
            "case": spelling.tidy(case),
            "attributes": json.dumps(others) if others else "",
        }

    def notes(self) -> list[str]:
        roles = {
            self.label: "the classes",
            self.split: "the splits",
            self.case: "patients or cases",
        }
        roles |= dict.fromkeys(self.others, "other folders, which do not affect the splits")
        levels = sorted(level for level in roles if level is not None)
        told = "; ".join(f"level {level + 1} holds {roles[level]}" for level in levels)
        return [f"Of the source's folders, {told}."] if told else []


def _names(paths: list[Folders]) -> Names:
    depth = max(map(len, paths), default=0)
    return [{path[level] for path in paths if len(path) > level} for level in range(depth)]


def _are_splits(names: Names, level: int) -> bool:
    """`valid` beside `invalid`, and `test positive` beside `test negative`, are classes."""
    named = [name for name in names[level] if words.split_named(name)]
    has_classes = len(names) > level + 1 or level > 0
    is_one_split = len(named) == len(names[level]) or (level == 0 and bool(named))
    return _are_several_splits(names[level]) or (has_classes and is_one_split)


def _are_several_splits(names: set[str]) -> bool:
    mentioned, named = set(map(words.split_mentioned, names)), set(map(words.split_named, names))
    return len(named - {""}) > 1 or (len(mentioned) > 1 and "" not in mentioned)


def _class_level(paths: list[Folders], names: Names, free: list[int]) -> int | None:
    """Return the level of the classes, or refuse a tree in which that is not plain."""
    varied = [level for level in free if len(names[level]) > 1]
    single = [level for level in free if level < min(varied, default=len(names))]
    possible = [n for n in varied if not _are_ids(names[n], words.PATIENTS | words.CASES)]
    likely = [n for n in possible if not _are_aspects(names[n]) and not _are_numbered(names, n)]
    if likely:
        first, *later = likely
        rivals = [n for n in possible if n < first and not _repeat_in(paths, first, n)]
        rivals += [n for n in later[:1] if _repeat_in(paths, n, first)]
        rivals += [n for n in later if len(names[n] & names[first]) > 1 and names[first] - names[n]]
    elif possible:  # The classes may be called `left` and `right`, or have codes for names.
        first, *rivals = possible
        rivals += single[-1:] if _are_numbered(names, first) else []
    elif varied and not single:
        raise _refusal(names, varied[:1], "look like patients or cases, and none like classes")
    else:
        return max(single, default=None)
    if rivals:
        raise _refusal(names, sorted([first, rivals[0]]), AMBIGUOUS)
    return first


def _are_cases(paths: list[Folders], names: Names, level: int, label: int | None) -> bool:
    if _are_aspects(names[level]):
        return False
    are_many = len(names[level]) >= FEWEST_CASES or level < (label or 0)
    if _are_ids(names[level], words.PATIENTS | words.CASES) or (
        are_many and _are_numbered(names, level)
    ):
        return True
    by_class = defaultdict(set)
    for path in (path for path in paths if len(path) > max(level, label or 0)):
        by_class[path[label or 0]].add(path[level])
    counts = sorted(map(len, by_class.values()))
    are_ids = sum(counts) == len(names[level]) and all(re.search(r"\d", n) for n in names[level])
    return bool(counts) and counts[0] > 1 and (are_ids or counts[-1] >= FEWEST_CASES)


def _are_aspects(names: Collection[str]) -> bool:
    is_year = re.compile(r"(19|20)\d\d").fullmatch
    return all(words.starts_with(name, words.ASPECTS) or is_year(name) for name in names)


def _are_ids(names: Collection[str], vocabulary: set[str]) -> bool:
    return 2 * sum(words.is_id(name, vocabulary) for name in names) > len(names)


def _are_numbered(names: Names, level: int) -> bool:
    """Tell whether a level's names hold long numbers, or count through the folders above them."""
    is_below_others = any(len(each) > 1 for each in names[:level])
    are_counted = len(names[level]) >= MANY_FOLDERS and all(map(str.isdecimal, names[level]))
    return _have_long_numbers(names[level]) or (are_counted and is_below_others)


def _have_long_numbers(names: Collection[str]) -> bool:
    return all(re.search(r"\d{3}", name) for name in names)


def _repeat_in(paths: list[Folders], level: int, above: int) -> bool:
    """Tell whether at least half of a level's names stand in several of the folders above."""
    pairs = {(path[above], path[level]) for path in paths if len(path) > level}
    counts = Counter(name for _, name in pairs)
    return 2 * sum(count > 1 for count in counts.values()) >= len(counts)


def _refusal(names: Names, levels: list[int], reason: str) -> DataError:
    def message(*, with_names: bool) -> str:
        shown = (", ".join(sorted(map(spelling.printable, names[level]))[:3]) for level in levels)
        parts = (
            f"{len(names[level]):,} folders of level {level + 1}" + f" ({some})" * with_names
            for level, some in zip(levels, shown, strict=True)
        )
        return (
            f"The {' and the '.join(parts)} {reason}. Name the classes with --classes, or with "
            "'classes' in task.yaml, or use a label table."
        )

    return DataError(message(with_names=True), anonymous=message(with_names=False))
