"""Keeps each file of the embedded store once. Versions share it through hard links.

A hard link is a file like any other, so a version that is copied stands alone, and a file is gone
when the last version that holds it is.
"""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from expertbank.files import atomic_write

SHARED = ("model/bank", "model/code", "experts")


def share_files(artifacts: Path) -> None:
    """Link the files that runs hold more than once. A disk without hard links keeps its copies."""
    namesakes: dict[tuple[str, int, int], dict[int, list[Path]]] = defaultdict(dict)
    for file, status in _files(artifacts):
        by_inode = namesakes[file.name, status.st_size, status.st_mode]
        by_inode.setdefault(status.st_ino, []).append(file)
    for by_inode in filter(lambda each: len(each) > 1, namesakes.values()):
        originals: dict[bytes, Path] = {}
        for links in sorted(by_inode.values(), key=len, reverse=True):
            with suppress(OSError):
                if (original := originals.setdefault(_digest(links[0]), links[0])) != links[0]:
                    _point_at(original, links)


def size_on_disk(folder: Path) -> int:
    """Return the bytes that the files below a folder take, counting a shared file once."""
    return sum({status.st_ino: status.st_size for _, status in _below(folder)}.values())


def _files(artifacts: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for part in SHARED:
        for folder in artifacts.glob(f"*/artifacts/{part}"):
            yield from _below(folder)


def _below(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, _, names in folder.walk():
        for name in names:
            with suppress(OSError):  # Another bank's run may remove it meanwhile.
                if stat.S_ISREG((status := (parent / name).lstat()).st_mode):
                    yield parent / name, status


def _digest(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _point_at(original: Path, copies: list[Path]) -> None:
    for copy in copies:
        with atomic_write(copy) as draft:
            draft.hardlink_to(original)
