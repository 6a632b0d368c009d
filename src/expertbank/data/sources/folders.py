"""Walks a folder's files."""

import os
from collections.abc import Iterator
from pathlib import Path

from expertbank.errors import DataError

CLUTTER = {
    "__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__", "lost+found",
}  # fmt: skip
MARKER = "_SUCCESS"
OUTSIDE = "leads outside the task's folder"


def is_clutter(name: str) -> bool:
    """Tell whether a file or folder is hidden, or is one that a system or Excel leaves behind."""
    return name.startswith((".", "~$")) or name == MARKER or name.casefold() in CLUTTER


def walk(root: Path, *, confined: bool) -> Iterator[tuple[str, ...]]:
    """Yield every file's path below `root`, in order.

    When `confined`, a link that leads outside `root` is listed as a file, and never entered.
    """
    real_root = root.resolve()

    def visit(folder: Path, parts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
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
            leads_outside = real and confined and not real.is_relative_to(real_root)
            if leads_outside or not (os.path.isdir(real) if real else child.is_dir()):
                yield *parts, child.name
            elif (real := real or folder / child.name) not in entered:
                entered.append(real)
                yield from visit(real, (*parts, child.name))
                entered.pop()

    entered = [real_root]  # A link back to one of these would loop.
    return visit(real_root, ())
