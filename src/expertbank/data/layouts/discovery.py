"""Decides whether tables or folders give a folder's labels. No table is passed over in silence."""

import posixpath
import re
from collections.abc import Iterable

from expertbank.data.decoding import formats
from expertbank.data.layouts import given_splits, sheets, words
from expertbank.data.layouts.tree import Tree
from expertbank.data.sources.choices import TASK_FILE
from expertbank.errors import DataError
from expertbank.spelling import printable

USUAL_STEM = "labels"
LISTS = (".txt", ".json", ".xml")
LIST_BYTES = 2**20
CHECKSUMS = re.compile(r"md5|sha\d|checksum", re.IGNORECASE)
WAYS_OUT = (
    "Name the label table with --table or, if the folders give the labels, pass --table none. "
    "In task.yaml, the key is 'table'."
)


def tables(tree: Tree) -> dict[str, str]:
    """Return the tree's label tables, each with its split, or none if folders give the labels."""
    found = list(filter(sheets.is_table, tree.files))
    if len(found := usual(found) or found) == 1:
        return {found[0]: ""}
    splits = {name: _split_of(name) for name in found}
    if len(set(splits.values()) - {""}) < len(found):
        raise refusal(found, f"The source holds {len(found):,} tables")
    return splits


def usual(names: Iterable[str]) -> list[str]:
    """Return the tables that are named `labels`. One in plain text counts before a workbook."""
    found = [
        n for n in names if posixpath.splitext(n)[0].lower() == USUAL_STEM and sheets.is_table(n)
    ]
    return [name for name in found if name.lower().endswith(sheets.TEXT)] or found


def require_no_lists(tree: Tree) -> None:
    """Refuse class folders beside a file that names their images, and so may give other labels."""
    if lists := [name for name in tree.files if _lists_images(tree, name)]:
        raise refusal(lists, "A file names the source's images, in a format that is not read")


def require_no_inner_task(tree: Tree) -> None:
    if inner := [name for name in tree.files if posixpath.basename(name) == TASK_FILE]:
        fault = f"A {TASK_FILE} counts only at the top of a source. Pass the folder that holds it"
        raise DataError(f"{fault}: {printable(inner[0])}.", anonymous=f"{fault}.")


def refusal(names: list[str], fault: str) -> DataError:
    """A table that lies among the images may be named after a patient, so logs do not get that."""
    shown = ", ".join(map(printable, names[:5])) + ", ..." * (len(names) > 5)
    return DataError(f"{fault}: {shown}. {WAYS_OUT}", anonymous=f"{fault}. {WAYS_OUT}")


def _split_of(table: str) -> str:
    return next(filter(None, map(words.split_mentioned, table.split("/")[::-1])), "")


def _lists_images(tree: Tree, name: str) -> bool:
    """Tell whether a text at the top names many images, as a list of labels or of a split does."""
    if "/" in name or not name.lower().endswith(LISTS) or CHECKSUMS.search(name):
        return False
    if not tree.holds(file := tree.root / name) or not file.is_file():
        return False
    with file.open(encoding="utf-8", errors="replace") as stream:
        text = stream.read(LIST_BYTES)
    if given_splits.is_list(name) and not re.search(r"\.\w+[ \t,;]+\w", text):
        return False  # It has nothing but the names, and gives a split.
    mentioned = set(re.findall(r"[\w.-]+", text))
    images = {posixpath.basename(each) for each in tree.files if formats.has_image_suffix(each)}
    return len(mentioned & images) >= 10
