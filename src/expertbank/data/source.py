"""A source on the local disk, listed by its layout."""

import os
import posixpath
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from expertbank import spelling
from expertbank.data.decoding import formats, media
from expertbank.data.layouts import class_folders, discovery, given_splits, medmnist, sheets, tables
from expertbank.data.layouts.listing import Account, Item, Listing, Selection
from expertbank.data.layouts.lookup import SERVED, FileIndex
from expertbank.data.layouts.tree import Tree, unwrapped
from expertbank.data.sources import archives, folders, s3
from expertbank.data.sources.choices import NO_TABLE, TASK_FILE, Choices, Layout
from expertbank.errors import DataError, MissingError, UsageError


@dataclass(frozen=True)
class Source:
    name: str
    """The path or address as the user gave it."""
    path: Path
    choices: Choices
    """What the source's `task.yaml` says."""
    layout: Layout
    confined: bool
    """Whether nothing outside the source may be read, as its maker may not be trusted."""

    @classmethod
    def fetch(
        cls, name: str, scratch: Path, layout: Layout | None = None, *, confined: bool = False
    ) -> Self:
        """Bring a source to the local disk. Downloads and unpacked archives go below `scratch`."""
        scratch.mkdir(parents=True, exist_ok=True)
        folder, layout = Path(tempfile.mkdtemp(dir=scratch)), layout or Layout()
        if name.startswith(medmnist.SCHEME):
            path = medmnist.download(name.removeprefix(medmnist.SCHEME), folder)
        elif s3.is_s3_uri(name):
            path, confined = _download(name, folder, layout), True
        elif not name or not (path := Path(name).expanduser()).exists():
            raise MissingError(f"{name or 'An empty path'} does not exist.", anonymous=True)
        if confined and not Tree(path.parent, confined).holds(path):
            raise DataError("The task's folder is a link out of the landing zone.", anonymous=True)
        if path.is_file() and path.name.lower().endswith(archives.SUFFIXES):
            archives.unpack(path, unpacked := folder / "unpacked")
            path, confined = unwrapped(unpacked), True
        home = path.parent if path.is_file() and sheets.is_table(path) else path
        choices = Choices.within(home, confined=confined)
        return cls(name, path, choices, layout.over(choices), confined)

    @property
    def is_table(self) -> bool:
        return self.path.is_file() and sheets.is_table(self.path)

    @property
    def base(self) -> str:
        """The path or address at which the names of the source's items start."""
        top = os.path.dirname(self.name) if self.is_table else self.name
        if not self.layout.images or not (self.is_table or self.layout.table):
            return top
        return os.path.join(top, os.path.relpath(self._images(), self._folder))

    def labelled(self, selection: Selection) -> Listing:
        """List the selected part of a labelled source, whichever layout it has."""
        classes = selection.classes or tuple(map(str, self.choices.classes))
        selection, account = replace(selection, classes=classes), Account()
        if self.path.suffix.lower() == ".npz":
            return medmnist.listing(self.path, selection)
        if not self.is_table and not self.path.is_dir():
            raise UsageError(
                f"{self.path.name} is not a task. Pass a folder of class folders, a label table, a "
                "MedMNIST .npz, or a .zip or .tar.gz archive.",
                anonymous=True,
            )
        tree = Tree(self._folder, self.confined)
        if self.is_table or self.layout.table not in (None, NO_TABLE):
            items = self._named_table().items(account)
        else:
            discovery.require_no_inner_task(tree)
            found = {} if self.layout.table else discovery.tables(tree)
            if found:
                items = self._found_tables(tree, found, account)
            else:
                items = self._class_folders(tree, classes, account)
        if "split" not in self.layout.columns:
            items = given_splits.from_lists(items, tree, self._texts(tree), account)
        return selection.of(items, account)

    def unlabelled(self) -> Listing:
        """List everything that could be predicted. The item of a single file has no name."""
        if self.is_table or (self.path.is_dir() and self.layout.table not in (None, NO_TABLE)):
            items = self._named_table().items(account := Account(), needs_labels=False)
            account.passed_over.clear()  # Other files were not asked for.
            return Listing.of(items, account)
        if self.path.is_dir():
            listing = Tree(self.path, self.confined).listing()
            found = [] if self.layout.table else discovery.usual(listing.account.passed_over)
            return self._with_table(listing, found[0]) if len(found) == 1 else listing
        if self.path.suffix.lower() == ".npz":
            return medmnist.listing(self.path, Selection())
        return Listing([Item("", [], partial(media.read_file, self.path))], 1)

    @property
    def _folder(self) -> Path:
        return self.path.parent if self.is_table else self.path

    def _with_table(self, listing: Listing, table: str) -> Listing:
        """Give a folder's files their rows in its own table. A file without a row stays listed."""
        try:
            named = self._tables({table: ""}).items(account := Account(), needs_labels=False)
        except DataError as error:
            raise DataError(
                f"{error} To label the images without it, pass --table none."
            ) from error
        start = self._images() if self.layout.images else self.path
        below = os.path.relpath(start, self.path)
        rows = {posixpath.normpath(f"{below}/{each.name}"): each.annotations for each in named}
        others = listing.account.passed_over.items()
        account.passed_over = {name: kind for name, kind in others if name != table}
        items = (replace(each, annotations=rows.get(each.name, [])) for each in listing.items)
        return Listing(items, listing.count, account)

    def _texts(self, tree: Tree) -> list[str]:
        """Return the files that may list a split. A lone table's folder is not walked."""
        if not self.is_table:
            return tree.files
        near = (file for pattern in ("*.txt", "*/*.txt") for file in tree.root.glob(pattern))
        return sorted(file.relative_to(tree.root).as_posix() for file in near)

    def _class_folders(self, tree: Tree, classes: Sequence[str], account: Account) -> list[Item]:
        if self.layout.images or any(self.layout.columns.values()):
            raise UsageError(
                "--columns and --images are for a label table, and the source has none.",
                anonymous=True,
            )
        if not self.layout.table:
            discovery.require_no_lists(tree)
        by_case = "patient" not in self.layout.columns
        return class_folders.items(tree, classes, account, by_case=by_case)

    def _named_table(self) -> tables.Tables:
        return self._tables({self.path.name if self.is_table else str(self.layout.table): ""})

    def _found_tables(self, tree: Tree, found: dict[str, str], account: Account) -> list[Item]:
        """Read the tables that a folder happens to hold, if they are plainly its labels."""
        if discovery.usual(found):
            return self._tables(found, tree).items(account)
        try:
            items = self._tables(found, tree).items(account)
        except DataError as error:
            raise DataError(
                f"{error} {discovery.WAYS_OUT}",
                anonymous=f"A table in the source cannot be read. {discovery.WAYS_OUT}",
            ) from error
        if sum(map(formats.has_image_suffix, account.passed_over)) > 2 * len(items):
            raise discovery.refusal(list(found), "A table names few of the source's images")
        return items

    def _tables(self, splits: dict[str, str], tree: Tree | None = None) -> tables.Tables:
        tree = tree or Tree(self._folder, self.confined)
        for name in (name for name in splits if not tree.holds(tree.root / name)):
            raise DataError(f"{name} {folders.OUTSIDE}.", anonymous=f"A table {folders.OUTSIDE}.")
        return tables.Tables(
            {tree.root / name: split for name, split in splits.items()},
            Tree(self._images(), self.confined) if self.layout.images else tree,
            self.layout.columns,
            is_whole_tree=bool(self.layout.images) or not self.is_table,
        )

    def _images(self) -> Path:
        """Find the folder of `--images`: within the source, or else from the working folder."""
        given = Path(str(self.layout.images)).expanduser()
        source = Tree(self._folder, self.confined)
        for folder in (self._folder / given, given):
            if folder.is_dir() and source.holds(folder):
                return folder
        raise DataError(f"The source has no folder of images '{given}'.", anonymous=True)


def class_keys(source: str, classes: Iterable[str | int]) -> list[str]:
    """Return the spelling keys of the classes that a user named or numbered."""
    numbers = medmnist.class_names(source)
    return [spelling.key(numbers.get(str(name).strip(), str(name))) for name in classes]


def _download(name: str, folder: Path, layout: Layout) -> Path:
    """Download a prefix or an object. With a table come the files that its rows may name."""
    address = s3.Address.parse(name)
    file = s3.download_object(address, folder)
    if file is None and not s3.download(address, folder, list(s3.objects(address))):
        raise MissingError(f"{name} does not exist.", anonymous=True)
    if file and sheets.is_table(file):
        beside = s3.Address(address.bucket, address.key.rpartition("/")[0])
        s3.download_object(s3.Address(beside.bucket, beside.prefix + TASK_FILE), folder)
        layout = layout.over(Choices.within(folder, confined=True))
        objects = {each["Name"]: each for each in s3.objects(beside)}
        below = f"{posixpath.normpath(layout.images)}/" if layout.images else ""
        index = FileIndex(n.removeprefix(below) for n in objects if n.startswith(below))
        rows = tables.read(file, layout.columns, Account(), needs_labels=False)
        cells = {cell if SERVED.match(cell) else posixpath.normpath(cell) for cell, _ in rows}
        wanted = {below + each for cell in cells for each in [cell, *index.find(cell)]}
        wanted |= set(filter(given_splits.is_list, objects))
        s3.download(beside, folder, [objects[each] for each in sorted(wanted & objects.keys())])
    return file or folder
