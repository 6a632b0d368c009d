"""Brings any source to the local disk, and lists it by its layout."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from expertbank.data.decoding import media
from expertbank.data.sources import archives, folders, medmnist, s3, tables
from expertbank.data.sources.choices import TASK_FILE, Choices
from expertbank.data.sources.listing import Item, Listing, Selection, tidy
from expertbank.errors import DataError, MissingError, UsageError

TABLE_NAMES = ("labels.csv", "labels.tsv")


def fetch(source: str, scratch: Path) -> Path:
    """Return the source as a local path. Downloads and unpacked archives go below `scratch`."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if source.startswith(medmnist.SCHEME):
        path = medmnist.download(source.removeprefix(medmnist.SCHEME), folder)
    elif s3.is_s3_uri(source):
        path = _download(source, folder)
    elif not source or not (path := Path(source).expanduser()).exists():
        raise MissingError(f"{source or 'An empty path'} does not exist.", anonymous=True)
    if path.is_file() and path.name.lower().endswith(archives.SUFFIXES):
        return archives.unpack(path, folder / "unpacked")
    return path


def class_keys(source: str, classes: Iterable[str | int]) -> list[str]:
    """Return the classes that a user named or numbered, in the form of casefolded labels."""
    numbers = medmnist.class_names(source)
    return [tidy(numbers.get(str(name).strip(), str(name))).casefold() for name in classes]


def is_table(source: Path | str) -> bool:
    return str(source).lower().endswith(tables.SUFFIXES)


def choices(path: Path) -> Choices:
    """Return the choices in a folder's `task.yaml`, or in that beside a label table."""
    return Choices.within(path.parent if is_table(path) else path)


def labelled(path: Path, selection: Selection) -> Listing:
    """List the selected part of a labelled source, whichever layout it has."""
    if path.is_dir():
        found = [child for child in path.iterdir() if child.name.lower() in TABLE_NAMES]
        if len(found) > 1:
            raise DataError(
                f"Both {found[0].name} and {found[1].name} are there. Pass one of them.",
                anonymous=True,
            )
        if found and not found[0].resolve().is_relative_to(path.resolve()):
            raise DataError(f"{found[0].name} {folders.OUTSIDE}.", anonymous=True)
        items = tables.items(found[0]) if found else folders.class_folders(path)
        if not found and not selection.classes:
            folders.require_classes_first(items)
        return selection.of(items)
    if path.suffix.lower() == ".npz":
        return medmnist.listing(path, selection)
    if is_table(path):
        return selection.of(tables.items(path))
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise UsageError(
            f"{path.name} is a workbook. Save it as 'CSV UTF-8', and pass that file.",
            anonymous=True,
        )
    raise UsageError(
        f"{path.name} is not a task. Pass a folder of class folders, a .csv or .tsv label table, "
        "a MedMNIST .npz, or a .zip or .tar.gz archive.",
        anonymous=True,
    )


def unlabelled(path: Path) -> Listing:
    """List everything that could be predicted. If `path` is one file, its item has no name."""
    if path.is_dir():
        items = folders.unlabelled(path)
        return Listing(items, len(items))
    if path.suffix.lower() == ".npz" or is_table(path):
        return labelled(path, Selection())
    return Listing([Item("", [], partial(media.read_file, path))], 1)


def _download(source: str, folder: Path) -> Path:
    location = s3.Address.parse(source)
    file = s3.download_object(location, folder)
    if file is None and not s3.download_prefix(location, folder):
        raise MissingError(f"{source} does not exist.", anonymous=True)
    if file and is_table(file):
        beside = s3.Address(location.bucket, location.key.rpartition("/")[0])
        s3.download_prefix(
            beside, folder, only={TASK_FILE, *(name for name, _ in tables.read(file))}
        )
    return file or folder
