"""Class folders, with any levels of splits, patients or other folders above or below them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from expertbank import spelling
from expertbank.data.decoding import formats
from expertbank.data.layouts import masks, words
from expertbank.data.layouts.listing import Account, Annotation, Item
from expertbank.data.layouts.tree import Tree, may_be_image, pass_over_others
from expertbank.errors import DataError

MANY_FOLDERS = 10
FEWEST_CASES = 5
"""Fewer folders than this in a class, with names of any kind, are its subtypes and not patients."""
AMBIGUOUS = "could each be the classes"
Folders = tuple[str, ...]


def items(tree: Tree, classes: Sequence[str], account: Account, *, by_case: bool) -> list[Item]:
    """List a tree's files. `classes` names the classes, and so their level, if the user did."""
    pass_over_others(tree.files, account)
    images = list(filter(may_be_image, tree.files))
    account.pass_over(found := masks.among(images), masks.KIND)
    paths = {
        _folders(name)
        for name in images
        if name not in found and ("/" in name or formats.has_image_suffix(name))
    }
    levels = Levels.of(sorted(paths - {()}), classes, by_case=by_case)
    account.notes += levels.notes()
    annotate = cache(levels.annotate)
    return [
        Item(shown, [Annotation(row, **annotate(_folders(name)))], tree.frames(name), named=False)
        for row, name in enumerate(tree.files, start=1)
        if (shown := spelling.printable(name)) not in account.passed_over
    ]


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
        depth = max(map(len, paths), default=0)
        names = [{path[level] for path in paths if len(path) > level} for level in range(depth)]
        wanted = set(map(spelling.key, classes))
        matches = [len(wanted.intersection(map(spelling.key, each))) for each in names]
        label = matches.index(max(matches)) if any(matches) else None
        split = next((n for n in range(depth) if n != label and _are_splits(names, n)), None)
        free = [level for level in range(depth) if level != split]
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
            or _are_numbered(names[case])
        )
        return cls(label, split, case, tuple(n for n in rest if n != case), has_shared_ids)

    def annotate(self, path: Folders) -> dict[str, Any]:
        """Return the fields of the annotation of a file in these folders."""
        label, split, case = (
            path[level] if level is not None and level < len(path) else ""
            for level in (self.label, self.split, self.case)
        )
        if self.split is not None and not words.split_mentioned(split):
            return {"fault": "lies outside the train, val and test folders"}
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
        roles |= dict.fromkeys(self.others, "something else, which groups nothing")
        levels = sorted(level for level in roles if level is not None)
        told = "; ".join(f"level {level + 1} holds {roles[level]}" for level in levels)
        return [f"Of the source's folders, {told}."] if told else []


def _folders(name: str) -> Folders:
    return tuple(name.split("/")[:-1])


def _are_splits(names: list[set[str]], level: int) -> bool:
    """`valid` beside `invalid`, and `test positive` beside `test negative`, are classes."""
    mentioned = Counter(map(words.split_mentioned, names[level]))
    if len(mentioned.keys() - {""}) > 1 and mentioned[""] < MANY_FOLDERS:
        return True
    named = [name for name in names[level] if words.split_named(name)]
    has_classes = len(names) > level + 1 or level > 0
    return has_classes and (len(named) == len(names[level]) or (level == 0 and bool(named)))


def _class_level(paths: list[Folders], names: list[set[str]], free: list[int]) -> int | None:
    """Return the first level that may hold classes, unless another one might just as well."""
    varied = [level for level in free if len(names[level]) > 1]
    if not (likely := [level for level in varied if not _are_not_classes(names, level)]):
        return _unlikely_class_level(names, free, varied)
    first, *later = likely
    for above in (n for n in varied if n < first and not _repeat_in(paths, first, n)):
        if _are_aspects(names[above]):
            raise _refusal(names, [above, first], AMBIGUOUS)
        if not _are_worded(names[above]):
            return above  # Classes may have codes for names.
    if later and _repeat_in(paths, later[0], first):
        raise _refusal(names, [first, later[0]], AMBIGUOUS)
    return first


def _unlikely_class_level(names: list[set[str]], free: list[int], varied: list[int]) -> int | None:
    """Return the level of classes with names such as `left` and `right`, or of a single class."""
    if varied and not _are_ids(names[varied[0]], words.PATIENTS | words.CASES):
        is_single_class = varied[0] > free[0] and len(names[varied[0]]) >= MANY_FOLDERS
        if not is_single_class:
            return varied[0]
    single = [level for level in free if not varied or level < varied[0]]
    if varied and not single:
        if _are_ids(names[varied[0]], words.PATIENTS | {"fold"}):
            raise _refusal(names, varied[:1], "look like patients or folds, and none like classes")
        return varied[0]
    named = [level for level in single if not names[level] <= words.IMAGES]
    return max(named or single, default=None)


def _are_not_classes(names: list[set[str]], level: int) -> bool:
    is_counted = len(names[level]) >= MANY_FOLDERS and all(map(str.isdecimal, names[level]))
    is_below_others = any(len(each) > 1 for each in names[:level])
    return (
        _are_worded(names[level]) or _are_numbered(names[level]) or (is_counted and is_below_others)
    )


def _are_cases(paths: list[Folders], names: list[set[str]], level: int, label: int | None) -> bool:
    if _are_aspects(names[level]):
        return False
    if _are_ids(names[level], words.PATIENTS | words.CASES) or _are_numbered(names[level]):
        return True
    by_class = defaultdict(set)
    for path in (path for path in paths if len(path) > max(level, label or 0)):
        by_class[path[label or 0]].add(path[level])
    return min(map(len, by_class.values()), default=0) >= FEWEST_CASES


def _are_worded(names: Collection[str]) -> bool:
    return _are_ids(names, words.PATIENTS | words.CASES) or _are_aspects(names)


def _are_aspects(names: Collection[str]) -> bool:
    return all(words.starts_with(name, words.ASPECTS) for name in names)


def _are_ids(names: Collection[str], vocabulary: set[str]) -> bool:
    return 2 * sum(words.is_id(name, vocabulary) for name in names) > len(names)


def _are_numbered(names: Collection[str]) -> bool:
    return all(re.search(r"\d{3}", name) for name in names)


def _repeat_in(paths: list[Folders], level: int, above: int) -> bool:
    """Tell whether at least half of a level's names stand in several of the folders above."""
    pairs = {(path[above], path[level]) for path in paths if len(path) > level}
    counts = Counter(name for _, name in pairs)
    return 2 * sum(count > 1 for count in counts.values()) >= len(counts)


def _refusal(names: list[set[str]], levels: list[int], reason: str) -> DataError:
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
