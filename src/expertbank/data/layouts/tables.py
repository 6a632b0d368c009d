"""Label tables: which sheets count, and which file each of their rows names."""

import filecmp
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from expertbank.data.layouts import given_splits, masks, rows, sheets, words
from expertbank.data.layouts.columns import ColumnRoles, Named, header_score
from expertbank.data.layouts.listing import Account, Annotation, Item, refuse
from expertbank.data.layouts.lookup import SERVED, FileIndex
from expertbank.data.layouts.tree import Tree, pass_over_unnamed
from expertbank.data.sources import folders
from expertbank.data.sources.choices import TASK_FILE
from expertbank.errors import DataError, NoLabelsError
from expertbank.spelling import key, printable

OUTSIDE = f"{folders.OUTSIDE}: name the folder of the images with --images"


def read(
    table: Path, named: Named, account: Account, split: str = "", *, needs_labels: bool = True
) -> Iterator[tuple[str, Annotation]]:
    """Yield each row's path and annotation. Of a workbook, the sheets of labels are read."""
    found, refusals = [], []
    for sheet in sheets.read(table, partial(header_score, named=named)):
        try:
            found.append(ColumnRoles.of(sheet, named, needs_labels=needs_labels))
        except NoLabelsError as error:
            refusals.append(error)
            account.notes.append(f"{sheet.name} holds no labels, and was not read.")
    if not found:
        raise refusals[0]
    splits = [words.split_mentioned(each.sheet.title) for each in found]
    if len(found) > 1 and len(set(splits) - {""}) < len(found):
        raise DataError(
            f"{table.name} has {len(found)} sheets of labels. Keep one, or name them as splits.",
            anonymous=True,
        )
    for columns, own in zip(found, splits, strict=True):
        account.notes.append(columns.note())
        if needs_labels:
            yield from rows.annotations(columns, own if len(found) > 1 else split)
        else:
            account.columns += columns.to_copy
            yield from rows.unlabelled(columns)


@dataclass(frozen=True)
class Tables:
    """One table, or one for each split, and the folder that holds their images."""

    splits: Mapping[Path, str]
    """Each table, with the split of the rows that give none."""
    tree: Tree
    columns: Named
    is_whole_tree: bool
    """Whether the user named the folder, so that each of its files must be accounted for."""

    @property
    def may_lie_apart(self) -> bool:
        """A table that is named by itself may give whole paths to images anywhere on this disk."""
        return not (self.is_whole_tree or self.tree.confined)

    def items(self, account: Account, *, needs_labels: bool = True) -> list[Item]:
        """Return one item for each file, with every row that names it. Repeats count once."""
        by_file: dict[str, dict[Annotation, Annotation]] = defaultdict(dict)
        faults, cells, count = {}, defaultdict(set), 0
        for table, split in self.splits.items():
            near, hint = self._folder_of(table), words.split_mentioned(table.stem)
            named = list(read(table, self.columns, account, split, needs_labels=needs_labels))
            lies_apart = self.may_lie_apart and all(os.path.isabs(cell) for cell, _ in named)
            for cell, each in named:
                file, fault = self._locate(cell, near, each.split or hint, lies_apart)
                faults[file], count = fault, count + 1
                by_file[file].setdefault(_meaning(each, needs_labels) if cell else each, each)
                if file != self._joined(cell, near):
                    cells[file].add(posixpath.dirname(cell).casefold())
        for file in (file for file in cells if len(cells[file] - {""}) > 1):
            faults[file] = "is the only file that fits the paths of several different images"

        if cells:
            account.notes.append(f"Files that were found by their names or ids: {len(cells):,}.")
        if repeats := count - sum(map(len, by_file.values())):
            account.notes.append(f"Repeated rows, which count once: {repeats:,}.")
        pass_over_unnamed(self._beside(by_file.keys() - set(filter(faults.get, faults))), account)
        found = (
            masks.with_their_images([file for file in by_file if not faults[file]])
            if needs_labels
            else ()
        )
        account.pass_over(found, masks.KIND)
        items = [
            Item(
                printable(file),
                list(annotations.values()),
                partial(refuse, faults[file]) if faults[file] else self.tree.frames(file),
            )
            for file, annotations in by_file.items()
            if file not in found
        ]
        return given_splits.from_folders(items, self.columns, account) if needs_labels else items

    @cached_property
    def _index(self) -> FileIndex:
        return FileIndex(self.tree.files)

    def _folder_of(self, table: Path) -> str:
        """Return the table's folder within the tree, with a closing slash, or "" for the root."""
        is_below = self.tree.root in table.parents[1:]
        return f"{table.parent.relative_to(self.tree.root).as_posix()}/" if is_below else ""

    def _joined(self, cell: str, near: str) -> str:
        if not os.path.isabs(cell):
            return posixpath.normpath(near + cell) if cell else ""
        roots = (os.path.abspath(self.tree.root), os.path.realpath(self.tree.root))
        below = (os.path.relpath(cell, root) for root in roots if Path(cell).is_relative_to(root))
        return next(below, cell)

    def _locate(self, cell: str, near: str, split: str, lies_apart: bool) -> tuple[str, str]:
        """Return the file that a cell names, and what is wrong with the cell, if anything."""
        root, name = self.tree.root, self._joined(cell, near)
        if not name:
            return "", "has no path"
        is_outside = os.path.isabs(name) or name.split("/")[0] == ".."
        if (
            (lies_apart or not is_outside)
            and os.path.lexists(root / name)
            and not os.path.isdir(root / name)
        ):
            return name, ""
        bare = cell if SERVED.match(cell) else posixpath.normpath(cell).replace("../", "")
        first, *rest = self._index.find(bare, near, split) or [""]
        if not first:
            nearly = self._index.nearly(cell)
            hint = f", though {printable(nearly[0])} is there (see --images)" if nearly else ""
            return name, OUTSIDE if is_outside else f"is missing{hint}"
        if is_outside and not self.tree.confined and os.path.isfile(root / name):
            rest.append(name)  # The file below the table may be another than the one that is meant.
        for other in rest:
            if not _are_equal(root / first, root / other):
                either = f"{printable(first)} or {printable(other)}"
                return name, f"could be {either}: name the folder of the images with --images"
        return first, ""

    def _beside(self, named: set[str]) -> list[str]:
        """Return the other files of the tree or, for a table alone, of its images' folders."""
        if self.is_whole_tree:
            files = self.tree.files
        else:
            files = [
                posixpath.join(folder, child.name)
                for folder in sorted(set(map(posixpath.dirname, named)))
                for child in sorted((self.tree.root / folder).iterdir())
                if child.is_file() and not folders.is_clutter(child.name)
            ]
        own = {self._folder_of(table) + table.name for table in self.splits}
        return [file for file in files if file not in named and file not in own | {TASK_FILE}]


def _meaning(annotation: Annotation, is_labelled: bool) -> Annotation:
    """Return a key that is equal for repeated rows. A row with a fault is never a repeat."""
    if annotation.fault:
        return annotation
    label, patient, kept = key(annotation.label), key(annotation.patient), annotation.attributes
    return replace(
        annotation, row=0, label=label, patient=patient, attributes="" if is_labelled else kept
    )


def _are_equal(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)
