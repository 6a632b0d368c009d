"""The files below a folder, by their names relative to it."""

import mimetypes
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from expertbank.data.decoding import formats, media
from expertbank.data.decoding.faults import NotAnImageError
from expertbank.data.decoding.frames import Frame
from expertbank.data.layouts import sheets, words
from expertbank.data.layouts.listing import Account, Item, Listing, refuse
from expertbank.data.sources import archives, folders
from expertbank.data.sources.choices import TASK_FILE
from expertbank.spelling import printable

ABOUT = re.compile(r"readme|licen[cs]e|citation", re.IGNORECASE)
LINK_OUTSIDE = f"is a link that {folders.OUTSIDE}: put the file itself there"


@dataclass(frozen=True, eq=False)
class Tree:
    root: Path
    confined: bool
    """Whether links must stay below the root, as in an archive or a landing zone."""

    @cached_property
    def files(self) -> list[str]:
        return list(self._walk())

    def holds(self, path: Path) -> bool:
        """Tell whether a path may be read, wherever its links lead."""
        return not self.confined or Path(os.path.realpath(path)).is_relative_to(self.root.resolve())

    def frames(self, name: str) -> Callable[[], Iterator[Frame]]:
        """Return the reader of a file. It is small, as it may be sent to another process."""
        return partial(_read, self.root, self.confined, name)

    def listing(self) -> Listing:
        """List every file that may be an image, without labels.

        The folder is walked twice, so that its names are never all in memory.
        """
        account, count = Account(), 0
        for name in self._walk():
            pass_over_others([name], account)
            count += 1
        items = (
            Item(shown, [], self.frames(name), named=False)
            for name in self._walk()
            if (shown := printable(name)) not in account.passed_over
        )
        return Listing(items, count - len(account.passed_over), account)

    def _walk(self) -> Iterator[str]:
        walked = folders.walk(self.root, confined=self.confined)
        return ("/".join(parts) for parts in walked if parts != (TASK_FILE,))


def may_be_image(name: str) -> bool:
    """Tell whether a file may be an image, going by its name. A DICOM file often has no suffix."""
    if formats.has_image_suffix(name):
        return True
    suffix = os.path.splitext(name)[1]
    return not suffix[1:].isalpha() or not (sheets.is_table(name) or _is_known(suffix.lower()))


def pass_over_others(names: Iterable[str], account: Account) -> None:
    """Account for tables and archives, which hold more than a count of other files would say."""
    for name in names:
        if sheets.is_table(name):
            account.pass_over([name], "tables that were not read")
        elif name.lower().endswith((*archives.SUFFIXES, ".7z", ".rar")):
            account.pass_over([name], "archives that were not unpacked")


def pass_over_unnamed(names: Iterable[str], account: Account) -> None:
    """Account for the files that a table does not name."""
    names = list(names)
    account.pass_over((n for n in names if not may_be_image(n)), NotAnImageError.kind)
    account.pass_over(filter(may_be_image, names), "not named in the table")
    pass_over_others(names, account)


def unwrapped(folder: Path) -> Path:
    """Return the folder's only folder, if nothing but a README or the like lies beside that."""
    content = [
        child
        for child in folder.iterdir()
        if not folders.is_clutter(child.name)
        and (child.is_dir() or child.name == TASK_FILE or _is_data(child.name))
    ]
    is_wrapper = len(content) == 1 and content[0].is_dir() and not content[0].is_symlink()
    return content[0] if is_wrapper and not words.split_named(content[0].name) else folder


def _is_data(name: str) -> bool:
    """A text or a JSON file may hold labels or a split."""
    is_text = name.lower().endswith((".txt", ".json")) and not ABOUT.match(name)
    return is_text or formats.has_image_suffix(name) or sheets.is_table(name)


def _is_known(suffix: str) -> bool:
    return suffix in (".md", ".yaml", ".yml", ".dvc") or suffix in mimetypes.types_map


def _read(root: Path, confined: bool, name: str) -> Iterator[Frame]:
    is_inside = Tree(root, confined).holds(path := root / name)
    return media.read_file(path) if is_inside else refuse(LINK_OUTSIDE)
