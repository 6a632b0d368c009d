"""Finds the file that a table's cell names, where the cell is not exactly its path."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from expertbank.data.decoding import formats
from expertbank.data.layouts import masks, words

SERVED = re.compile(r"\w+://|/data/(upload|local-files)/")
LABEL_STUDIO_UPLOAD = re.compile(r"(/data/upload/\d+/)[0-9a-f]{8}-")
Parts = tuple[str, ...]


class FileIndex:
    """The files below a folder, by the ends of their paths, in any letter case, suffix or not."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_end: dict[Parts, list[str]] = defaultdict(list)
        self._by_path: dict[Parts, list[str]] = defaultdict(list)
        for file in (files := list(files)):
            *folders, name = file.split("/")
            for parts in {_keys([*folders, each]) for each in (name, formats.stem(name))}:
                self._by_path[parts].append(file)
                for start in range(len(parts)):
                    self._by_end[parts[start:]].append(file)
        self._masks = masks.among(files)

    def find(self, cell: str, near: str = "", split: str = "") -> list[str]:
        """Return the files that fit a cell best: in the folder `near`, or in one of the `split`."""
        name, found = posixpath.basename(cell), self._fitting(cell)
        if not words.MASKS.intersection(words.of(cell)):  # No mask stands in for a missing image.
            found = [file for file in found if file not in self._masks]
        if len(found) < 2:
            return found

        def rank(file: str) -> tuple[bool, ...]:
            *folders, own = file.split("/")
            is_in_split = bool(split) and split in map(words.split_mentioned, folders)
            is_exact = name in (own, formats.stem(own))
            return file.startswith(near), is_in_split, is_exact

        best = max(map(rank, found))
        return [file for file in found if rank(file) == best]

    def nearly(self, cell: str) -> list[str]:
        """Return the files of the cell's name that have another suffix, or lie elsewhere."""
        return self._by_end.get(_keys([formats.stem(posixpath.basename(cell))]), [])

    def _fitting(self, cell: str) -> list[str]:
        """Return the files whose paths end in the cell, or with whose whole path the cell ends.

        The folders of a URL or of an upload say nothing, so there the longest common end counts.
        """
        is_served = SERVED.match(cell) is not None
        path = unquote(cell.replace("?d=", "").partition("?")[0]) if is_served else cell
        parts = _keys(path.split("/"))
        for start in range(len(parts)):
            index = self._by_end if start == 0 or is_served else self._by_path
            if found := index.get(parts[start:]):
                return found
        is_upload = LABEL_STUDIO_UPLOAD.match(cell)
        return self._fitting(LABEL_STUDIO_UPLOAD.sub(r"\1", cell)) if is_upload else []


def _keys(parts: Iterable[str]) -> Parts:
    return tuple(map(_key, parts))


def _key(name: str) -> str:
    """A spreadsheet turns the id 007 into 7, and a script turns it into 7.0."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", unicodedata.normalize("NFC", name).casefold())
