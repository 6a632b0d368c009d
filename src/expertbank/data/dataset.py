"""An ingested task: a table with one row for each image, and the decoded pixels beside it."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from expertbank import progress, records
from expertbank.data import splits
from expertbank.data.findings import Case, refuse
from expertbank.data.packs import PackedImages, Slot
from expertbank.data.sampling import ImageRecord, Sampler
from expertbank.data.sources import layouts
from expertbank.data.sources.choices import Choices
from expertbank.data.sources.listing import SPLITS, Selection
from expertbank.errors import DataError
from expertbank.parallel import map_ahead, process_pool
from expertbank.pixels import Pixels
from expertbank.settings import Settings

TABLE, PASSED_OVER, CHOICES = "images.parquet", "passed-over.json", "choices.json"
MANY_FILES = 1000  # With this many files, a pool of processes repays the time it takes to start.


@dataclass(frozen=True, eq=False)
class Dataset:
    """A decoded source. It holds images, file names and patient ids, so keep it in scratch."""

    folder: Path
    table: pd.DataFrame
    """Its columns are those of `ImageRecord`, and `conflicting`, `left_out`, `group`, `split`."""
    passed_over: list[str]
    choices: Choices = Choices()
    """What the source's `task.yaml` says."""

    @classmethod
    def ingest(cls, source: str, selection: Selection, settings: Settings, folder: Path) -> Self:
        """Fetch and decode a source into `folder`, and give each image a split."""
        fetched = folder / "fetched"
        fetched.mkdir(parents=True, exist_ok=True)
        choices = layouts.choices(path := layouts.fetch(source, fetched))
        selection = replace(
            selection, classes=selection.classes or tuple(map(str, choices.classes))
        )
        listing = layouts.labelled(path, selection)
        rows: list[ImageRecord] = []
        passed_over = []
        sampler = Sampler(folder, settings.data.frames_per_second)
        if listing.count < MANY_FILES:
            decoded = map_ahead(sampler, listing.items)
        else:
            decoded = map_ahead(sampler, listing.items, process_pool(), batch=64)
        for name, found in progress.track(decoded, "Reading files", listing.count):
            rows += found
            passed_over += [] if found else [name]
        shutil.rmtree(fetched)
        if not rows:
            raise DataError(f"{source} holds no images or videos.", anonymous=True)

        table = arrange(pd.DataFrame(rows), settings)
        table.to_parquet(folder / TABLE)
        (folder / PASSED_OVER).write_text(json.dumps(passed_over))
        records.write(choices, folder / CHOICES)
        return cls(folder, table, passed_over, choices)

    @classmethod
    def open(cls, folder: Path) -> Self:
        passed_over = json.loads((folder / PASSED_OVER).read_text())
        choices = records.read(Choices, folder / CHOICES)
        return cls(folder, pd.read_parquet(folder / TABLE), passed_over, choices)

    @cached_property
    def images(self) -> pd.DataFrame:
        """The rows that were not left out."""
        return self.table[self.table.split != ""]

    @property
    def learned(self) -> pd.DataFrame:
        """The rows that an expert learns from: those of the training and the validation split."""
        return self.images[self.images.split != "test"]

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

    @property
    def median_shape(self) -> tuple[float, float]:
        """The median height and the median width of the images."""
        return self.images.height.median(), self.images.width.median()

    @cached_property
    def digest(self) -> str:
        return content_digest(self.images)

    def require_labelled(self) -> None:
        """Refuse a source for evaluation if any of its files is unreadable or has no label."""
        table = self.table
        faulty = table[(table.fault != "") | (table.label == "")].drop_duplicates(["row", "file"])
        cases = map(Case, faulty.left_out, faulty.row, faulty.file)
        refuse("These cannot be evaluated", list(cases))

    def split(self, name: str) -> pd.DataFrame:
        return self.images[self.images.split == name]

    def targets(self, rows: pd.DataFrame) -> list[int]:
        """Return each row's label as an index into `classes`."""
        return list(map(self.classes.index, rows.label))

    def counts(self) -> dict[str, dict[str, int]]:
        """Return the number of images, by class and then by split."""
        sizes = self.images.groupby(["label", "split"]).size()
        return {c: {s: int(sizes.get((c, s), 0)) for s in SPLITS} for c in self.classes}

    def pixels(self, rows: pd.DataFrame) -> Sequence[Pixels]:
        """Return the rows' images. Each is read from disk when it is asked for."""
        columns = (rows[name].tolist() for name in Slot._fields)
        return PackedImages(self.folder, map(Slot, *columns))

    def examples(self, split: str) -> tuple[Sequence[Pixels], list[int]]:
        """Return a split's images, and their labels as indices into `classes`."""
        rows = self.split(split)
        return self.pixels(rows), self.targets(rows)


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
    """Hash the pixels, the labels, the given splits and the groups. Names and order are ignored."""
    columns = (images[name].tolist() for name in ("fingerprint", "label", "given_split", "group"))
    digest = hashlib.sha256()
    for row in sorted(zip(*columns, strict=True)):
        digest.update(json.dumps(row).encode())
    return digest.hexdigest()
