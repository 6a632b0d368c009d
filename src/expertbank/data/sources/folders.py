"""Class folders: `LABEL/*`, or `SPLIT/LABEL/*`."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from expertbank.data.decoding import media
from expertbank.data.decoding.frames import Frame, UnreadableError
from expertbank.data.sources.choices import TASK_FILE
from expertbank.data.sources.listing import SPLIT_NAMES, Annotation, Item, printable, tidy
from expertbank.errors import DataError

CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__"}
MANY_CLASSES = 10
MARKER = "_SUCCESS"
OUTSIDE = "leads outside the task's folder"


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name == MARKER or name.casefold() in CLUTTER


def class_folders(root: Path) -> list[Item]:
    """List a tree's files. The first folder below the root, or below a split, is the label."""
    files = [each for each in walk(root, confined=True) if each[0] != (TASK_FILE,)]
    has_splits = any(len(parts) > 2 and _split(parts[0]) for parts, _ in files)
    items = []
    for row, (parts, inside) in enumerate(files, start=1):
        split = _split(parts[0]) if has_splits else ""
        folders = parts[1:-1] if split else parts[:-1]
        annotation = Annotation(row, tidy(folders[0]) if folders else "", split)
        if has_splits and not split:
            annotation = Annotation(row, fault="lies outside the train, val and test folders")
        frames = partial(_read, root, parts) if inside else partial(refuse, OUTSIDE)
        items.append(Item(printable("/".join(parts)), [annotation], frames, named=False))
    return items


def require_classes_first(items: list[Item]) -> None:
    """Refuse a tree of `PATIENT/LABEL/*`, which would store patients' ids as class names."""
    below: dict[str, set[str]] = {}
    for item in items:
        (annotation,), parts = item.annotations, item.name.split("/")
        if annotation.label and len(parts) > 2 + bool(annotation.split):
            below.setdefault(annotation.label, set()).add(parts[1 + bool(annotation.split)])
    second = set().union(*below.values())
    are_numbered = all(re.search(r"\d{3}", name) for name in below)
    if 1 < len(second) < len(below) and (are_numbered or len(below) >= MANY_CLASSES):
        raise DataError(
            f"The {len(below)} top folders hold only {len(second)} different folders, so they look "
            "like patients, and the ones in them like classes. Use a label table with a patient "
            "column or, if the top folders are the classes, name them with --classes.",
            anonymous=True,
        )


def unlabelled(root: Path) -> list[Item]:
    return [
        Item(printable("/".join(parts)), [], partial(_read, root, parts), named=False)
        for parts, _ in walk(root, confined=False)
        if parts != (TASK_FILE,)
    ]


def walk(root: Path, *, confined: bool) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Yield every file's path below `root`, in order, and whether it may be read.

    When `confined`, a link that leads outside `root` is listed, but may not be read or entered.
    """
    real_root = root.resolve()

    def visit(folder: Path, parts: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], bool]]:
        try:
            with os.scandir(folder) as scan:
                children = sorted(scan, key=lambda child: child.name)
        except OSError as error:
            raise DataError(
                f"Cannot list {folder}: {error.strerror}.",
                anonymous=f"Cannot list a folder of the source: {error.strerror}.",
            ) from error
        for child in children:
            if is_clutter(child.name):
                continue
            real = Path(os.path.realpath(child)) if child.is_symlink() else None
            if real and confined and not real.is_relative_to(real_root):
                yield (*parts, child.name), False
            elif not (os.path.isdir(real) if real else child.is_dir()):
                yield (*parts, child.name), True
            elif (real := real or folder / child.name) not in entered:
                entered.append(real)
                yield from visit(real, (*parts, child.name))
                entered.pop()

    entered = [real_root]  # A link back to one of these would loop.
    return visit(real_root, ())


def refuse(reason: str) -> Iterator[Frame]:
    raise UnreadableError(reason)


def _read(root: Path, parts: tuple[str, ...]) -> Iterator[Frame]:
    return media.read_file(root.joinpath(*parts))


def _split(folder: str) -> str:
    return SPLIT_NAMES.get(tidy(folder).casefold(), "")
