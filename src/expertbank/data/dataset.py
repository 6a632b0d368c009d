"""An ingested task: a table with one row an image, and the decoded pixels beside it on disk."""

import hashlib
import json
import math
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from expertbank import progress
from expertbank.data import splits
from expertbank.data.decoding.frames import Pixels
from expertbank.data.sampling import Row, Sampler
from expertbank.data.sources import layouts
from expertbank.data.sources.listing import SPLITS, Selection
from expertbank.errors import DataError
from expertbank.parallel import ahead, processes
from expertbank.settings import Settings

TABLE, PASSED_OVER = "images.parquet", "passed-over.json"
MANY_FILES = 1000  # From here on, processes repay the time that they take to start.


@dataclass(frozen=True, eq=False)
class Dataset:
    """It holds images, file names and patient ids, so it belongs in scratch space."""

    folder: Path
    table: pd.DataFrame
    """The fields of `Row`, and `conflicting`, `left_out`, `group` and `split`."""
    passed_over: list[str]

    @classmethod
    def ingest(cls, source: str, selection: Selection, settings: Settings, folder: Path) -> Self:
        fetched = folder / "fetched"
        fetched.mkdir(parents=True, exist_ok=True)
        listing = layouts.labelled(layouts.fetch(source, fetched), selection)
        rows: list[Row] = []
        passed_over = []
        sampler = Sampler(folder, settings.data.frames_per_second)
        if listing.count < MANY_FILES:
            decoded = ahead(sampler, listing.items)
        else:
            decoded = ahead(sampler, listing.items, processes(), batch=64)
        for name, found in progress.track(decoded, "Reading files", listing.count):
            rows += found
            passed_over += [] if found else [name]
        shutil.rmtree(fetched)
        if not rows:
            raise DataError(f"{source} holds no images or videos.")

        table = arrange(pd.DataFrame(rows), settings)
        table.to_parquet(folder / TABLE)
        (folder / PASSED_OVER).write_text(json.dumps(passed_over))
        return cls(folder, table, passed_over)

    @classmethod
    def open(cls, folder: Path) -> Self:
        passed_over = json.loads((folder / PASSED_OVER).read_text())
        return cls(folder, pd.read_parquet(folder / TABLE), passed_over)

    @cached_property
    def images(self) -> pd.DataFrame:
        """The rows that are used."""
        return self.table[self.table.split != ""]

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.images.label)))

    @property
    def made_splits(self) -> list[str]:
        made = set(self.images.split) - set(self.images.given_split)
        return [split for split in SPLITS if split in made]

    @property
    def patients(self) -> int:
        return len(set(self.images.patient.str.casefold()) - {""})

    @cached_property
    def digest(self) -> str:
        return content_digest(self.images)

    def split(self, name: str) -> pd.DataFrame:
        return self.images[self.images.split == name]

    def targets(self, rows: pd.DataFrame) -> list[int]:
        """Indices into `classes`."""
        return list(map(self.classes.index, rows.label))

    def counts(self) -> dict[str, dict[str, int]]:
        """Class -> split -> images."""
        sizes = self.images.groupby(["label", "split"]).size()
        return {c: {s: int(sizes.get((c, s), 0)) for s in SPLITS} for c in self.classes}

    def pixels(self, rows: pd.DataFrame) -> Sequence[Pixels]:
        """Each is read from disk when it is asked for."""
        return _Packed(self.folder, rows)


class _Packed(Sequence[Pixels]):
    def __init__(self, folder: Path, rows: pd.DataFrame) -> None:
        self._folder, self._packs = folder, rows.pack.tolist()
        self._places = rows[["offset", "height", "width", "channels"]].to_numpy()

    def __len__(self) -> int:
        return len(self._packs)

    def __getitem__(self, index: Any) -> Any:
        offset, *shape = self._places[index].tolist()
        with open(f"{self._folder}/{self._packs[index]}", "rb", buffering=0) as pack:
            data = os.pread(pack.fileno(), math.prod(shape), offset)
        return np.frombuffer(data, np.uint8).reshape(shape)


def arrange(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Order rows by content, leave out the unusable ones, and give the rest a split."""
    table = table.sort_values(["fingerprint", "label", "given_split", "row"], ignore_index=True)
    table = table.assign(conflicting=False, left_out="", group="", split="")
    # Videos often open on black. Such frames show no class, and would link unrelated videos.
    table.loc[(table.frame >= 0) & (table.contrast == 0), "left_out"] = "is a blank video frame"
    table.loc[table.label == "", "left_out"] = "has no label"
    table.loc[table.fault != "", "left_out"] = table.fault

    conflicting, leaves = splits.conflicts(table[table.left_out == ""])
    table.loc[conflicting.index[conflicting], "conflicting"] = True
    table.loc[leaves.index[leaves], "left_out"] = "is there again under another label or split"

    used = table.left_out == ""
    if used.any():
        table.loc[used, "group"] = splits.groups(table[used])
        table.loc[used, "split"] = splits.assign(table[used], settings.data, settings.seed)
    return table


def content_digest(images: pd.DataFrame) -> str:
    """Of the pixels, labels, given splits, and which images belong together. Of nothing else."""
    columns = (images[name].tolist() for name in ("fingerprint", "label", "given_split", "group"))
    digest = hashlib.sha256()
    for row in sorted(zip(*columns, strict=True)):
        digest.update(json.dumps(row).encode())
    return digest.hexdigest()
