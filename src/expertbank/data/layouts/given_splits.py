"""Splits and patients that a source gives apart from its labels, in lists or by folders."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from expertbank.data.layouts import words
from expertbank.data.layouts.columns import Named
from expertbank.data.layouts.levels import Levels, folders_of
from expertbank.data.layouts.listing import Account, Annotation, Item
from expertbank.data.layouts.lookup import FileIndex
from expertbank.data.layouts.tree import Tree
from expertbank.errors import DataError
from expertbank.spelling import printable

FEWEST_LINES = 5
"""A text of this many lines that is named after a split is meant to give that split."""


def is_list(name: str) -> bool:
    stem, suffix = posixpath.splitext(posixpath.basename(name))
    return suffix == ".txt" and set() < set(words.of(stem)) - words.FILLERS <= words.SPLITS.keys()


def from_lists(items: list[Item], tree: Tree, files: list[str], account: Account) -> list[Item]:
    """Apply those of the `files` that are like `test_list.txt`, with one image on each line."""
    lists = [name for name in files if is_list(name) and tree.holds(tree.root / name)]
    if not lists or _any(items, lambda each: each.split):
        return items
    index, split_of = FileIndex(item.name for item in items), dict[str, str]()
    for name in lists:
        file = tree.root / name
        # A list of the training and validation images together says no more than the others do.
        if "trainval" in "".join(words.of(file.stem)) or not (
            split := words.split_named(file.stem)
        ):
            continue
        named, unmatched = _named_in(file, index)
        if any(split_of.setdefault(each, split) != split for each in named):
            raise _refusal(file, "names images that the list of another split names too")
        others = f" Its lines that name no image: {unmatched:,}." if unmatched else ""
        account.notes.append(f"{file.name} gives the split of {len(named):,} files.{others}")
    for name in lists:
        account.passed_over.pop(printable(name), None)
    items = [item for item in items if item.name not in lists]
    return _changed(items, lambda name, each: replace(each, split=split_of.get(name, "")))


def _named_in(file: Path, index: FileIndex) -> tuple[set[str], int]:
    """Return the images that a list names, and how many of its lines name none."""
    named, unmatched = set[str](), 0
    for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), start=1):
        if cell := line.strip().replace("\\", "/").removeprefix("./"):
            if len(found := index.find(cell)) > 1 or (not found and index.nearly(cell)):
                raise _refusal(file, f"does not plainly name one image in line {number}")
            named.update(found)
            unmatched += not found
    if not named and unmatched >= FEWEST_LINES:
        raise _refusal(file, "names none of the images. Write one image's path on each line")
    return named, unmatched


def _refusal(file: Path, fault: str) -> DataError:
    return DataError(f"{file.name} {fault}. To use no list, pass --columns split=", anonymous=True)


def from_folders(items: list[Item], columns: Named, account: Account) -> list[Item]:
    """Take from the images' folders the splits or the patients that their table does not give."""
    levels = Levels.beside_table(
        sorted({folders_of(item.name) for item in items}),
        by_split="split" not in columns and not _any(items, lambda each: each.split),
        by_case="patient" not in columns and not _any(items, lambda e: e.patient or e.case),
    )
    account.notes += (notes := levels.notes())
    annotate = cache(levels.annotate)

    def with_folders(name: str, each: Annotation) -> Annotation:
        found = annotate(folders_of(name))
        split, case = each.split or found.get("split", ""), each.case or found.get("case", "")
        return replace(each, split=split, case=case)

    return _changed(items, with_folders) if notes else items


def _any(items: list[Item], value: Callable[[Annotation], str]) -> bool:
    return any(value(each) for item in items for each in item.annotations)


def _changed(items: list[Item], change: Callable[[str, Annotation], Annotation]) -> list[Item]:
    return [
        replace(item, annotations=[change(item.name, each) for each in item.annotations])
        for item in items
    ]
