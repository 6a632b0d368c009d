"""Finds the file that a table's cell names, where the cell is not exactly its path."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from expertbank.data.decoding import formats
from expertbank.data.layouts import masks

FOREIGN = re.compile(r"/|[A-Za-z]:/|\w+://")
"""How a path starts that was written on another computer, or is a URL."""
LABEL_STUDIO_UPLOAD = re.compile(r"(/data/upload/\d+/)[0-9a-f]{8}-")


class FileIndex:
    """The files below a folder, by their names with and without a suffix, in any letter case."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = list(files)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in self._files:
            name = posixpath.basename(file)
            for key in {_key(name), _key(formats.stem(name))}:
                self._by_name[key].append(file)
        self._masks = masks.among(self._files)

    def find(self, cell: str, near: str = "") -> list[str]:
        """Return the files that fit a cell best. Those below the folder `near` come first."""
        if is_foreign := bool(FOREIGN.match(cell)):
            cell = unquote(cell).replace("?d=", "")
        *folders, name = cell.split("/")
        found = self._by_name.get(_key(name), [])
        if not found and LABEL_STUDIO_UPLOAD.match(cell):
            return self.find(LABEL_STUDIO_UPLOAD.sub(r"\1", cell), near)

        def agreement(file: str) -> int:
            """Count the folders in common, from the file upwards. Return -1 if any differs."""
            pairs = list(zip(folders[::-1], file.split("/")[-2::-1], strict=False))
            differing = (at for at, (a, b) in enumerate(pairs) if _key(a) != _key(b))
            common = next(differing, len(pairs))
            return common if is_foreign or common == len(pairs) else -1

        def rank(file: str) -> tuple[int, bool, bool, bool]:
            own = posixpath.basename(file)
            is_exact = name in (own, formats.stem(own))
            return agreement(file), file not in self._masks, file.startswith(near), is_exact

        ranks = {file: rank(file) for file in found if agreement(file) >= 0}
        return [file for file in ranks if ranks[file] == max(ranks.values())]

    def nearly(self, cell: str) -> list[str]:
        """Return the files of the cell's name that have another suffix, or lie elsewhere."""
        return self._by_name.get(_key(formats.stem(posixpath.basename(cell))), [])


def _key(name: str) -> str:
    """A spreadsheet turns the id 007 into 7, and a script turns it into 7.0."""
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", unicodedata.normalize("NFC", name).casefold())
