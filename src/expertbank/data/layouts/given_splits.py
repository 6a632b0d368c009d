"""Splits and patients that a source gives apart from its labels, in lists or by folders."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from expertbank.data.layouts import words
from expertbank.data.layouts.columns import Named
from expertbank.data.layouts.levels import Levels, folders_of
from expertbank.data.layouts.listing import Account, Annotation, Item
from expertbank.data.layouts.lookup import FileIndex
from expertbank.data.layouts.tree import Tree
from expertbank.errors import DataError
from expertbank.spelling import printable


def is_list(name: str) -> bool:
    stem, suffix = posixpath.splitext(posixpath.basename(name))
    return suffix == ".txt" and bool(words.split_named(stem))


def from_lists(items: list[Item], tree: Tree, account: Account) -> list[Item]:
    """Apply files such as `test_list.txt`, which name one image on each line."""
    lists = sorted(
        file
        for pattern in ("*.txt", "*/*.txt")
        for file in tree.root.glob(pattern)
        if is_list(file.name) and tree.holds(file)
    )
    if not lists or _any(items, lambda each: each.split):
        return items
    index, split_of = FileIndex(item.name for item in items), dict[str, str]()
    used = set()
    for file in lists:
        split, lines = words.split_named(file.stem), file.read_text("utf-8-sig", "replace")
        cells = (line.strip().replace("\\", "/").removeprefix("./") for line in lines.splitlines())
        named = {name for cell in cells if cell for name in index.find(cell)}
        if any(split_of.setdefault(name, split) != split for name in named):
            raise DataError(
                f"{file.name} names images that the list of another split names too. "
                "To use no list, pass --columns split=",
                anonymous=True,
            )
        if named:
            account.notes.append(f"{file.name} gives the split of {len(named):,} files.")
            used.add(name := printable(file.relative_to(tree.root).as_posix()))
            account.passed_over.pop(name, None)
    items = [item for item in items if item.name not in used]
    return _changed(items, lambda name, each: replace(each, split=split_of.get(name, "")))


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
