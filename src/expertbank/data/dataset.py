"""An ingested task: a table with one row for each image, and the decoded pixels beside it."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from expertbank import records
from expertbank.data import grouping, reading, splits
from expertbank.data.decoding.depth import Display
from expertbank.data.findings import Case, refuse
from expertbank.data.layouts.listing import SPLITS, Account, Selection
from expertbank.data.packs import PackedImages, Slot
from expertbank.data.sampling import Sampler
from expertbank.data.source import Source
from expertbank.data.sources.choices import Choices, Layout
from expertbank.errors import DataError
from expertbank.pixels import Pixels, Scaling
from expertbank.settings import Settings

TABLE, ORIGIN = "images.parquet", "origin.json"


@dataclass(frozen=True)
class SourceFacts:
    """What is known of a dataset's source, once that is gone."""

    account: Account
    choices: Choices
    """What the source's `task.yaml` says."""
    scaling: Scaling


@dataclass(frozen=True, eq=False)
class Dataset:
    """A decoded source. It holds images, file names and patient ids, so keep it in scratch."""

    folder: Path
    table: pd.DataFrame
    """Its columns are those of `ImageRecord`, and those that `arrange` adds."""
    origin: SourceFacts

    @classmethod
    def ingest(
        cls,
        source: str,
        selection: Selection,
        settings: Settings,
        folder: Path,
        layout: Layout | None = None,
        *,
        confined: bool = False,
    ) -> Self:
        """Fetch a source and read it. Only the decoded images stay in `folder`."""
        fetched = Source.fetch(source, folder / "fetched", layout, confined=confined)
        dataset = cls.read(fetched, selection, settings, folder)
        shutil.rmtree(folder / "fetched")
        return dataset

    @classmethod
    def read(
        cls,
        source: Source,
        selection: Selection,
        settings: Settings,
        folder: Path,
        display: Display | None = None,
    ) -> Self:
        """Decode a source into `folder`, and give each image a split."""
        folder.mkdir(parents=True, exist_ok=True)
        sampler = Sampler(folder, settings.data.frames_per_second)
        rows, account, scaling = reading.decode(
            lambda: source.labelled(selection), sampler, display
        )
        if rows.empty:
            message = [f"{source.name} holds no images or videos.", *account.passed_over_notes()]
            raise DataError(" ".join(message), anonymous=True)
        table, origin = arrange(rows, settings), SourceFacts(account, source.choices, scaling)
        table.drop(columns="thumbnail").to_parquet(folder / TABLE)
        records.write(origin, folder / ORIGIN)
        return cls(folder, table, origin)

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(
            folder, pd.read_parquet(folder / TABLE), records.read(SourceFacts, folder / ORIGIN)
        )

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
        return len(grouping.patients(self.images))

    @property
    def median_shape(self) -> tuple[float, float]:
        """The median height and the median width of the images."""
        return self.images.height.median(), self.images.width.median()

    @cached_property
    def digest(self) -> str:
        return content_digest(self.table)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """The other columns of the images' table, or the names of their other folders."""
        cells = [json.loads(each or "{}") for each in self.images.attributes]
        return pd.DataFrame(cells, index=self.images.index).fillna("")

    def require_labelled(self) -> None:
        """Refuse a source if any of its files is unreadable or has no label."""
        table = self.table
        faulty = table[(table.fault != "") | (table.label == "")].drop_duplicates(["row", "file"])
        cases = map(Case, faulty.left_out, faulty.row, faulty.file, strict=True)
        refuse("These images are unreadable or have no label", list(cases))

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
        return PackedImages(self.folder, map(Slot, *columns, strict=True))

    def examples(self, split: str) -> tuple[Sequence[Pixels], list[int]]:
        """Return a split's images, and their labels as indices into `classes`."""
        rows = self.split(split)
        return self.pixels(rows), self.targets(rows)


def arrange(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Order rows by content, leave out the unusable ones, and give the rest a split."""
    table = table.sort_values(["fingerprint", "label", "given_split", "row"], ignore_index=True)
    table = table.assign(left_out="", source_group="", group="", split="")
    table = table.assign(conflicting=False, copies_test=False, looks_alike=False)
    # Videos often open on black. Such frames show no class, and would link unrelated videos.
    table.loc[(table.frame >= 0) & (table.contrast == 0), "left_out"] = "is a blank video frame"
    table.loc[table.label == "", "left_out"] = "has no label"
    table.loc[table.fault != "", "left_out"] = table.fault

    conflicting, leaves = splits.conflicts(table[table.left_out == ""])
    table.loc[conflicting.index[conflicting], "conflicting"] = True
    table.loc[leaves.index[leaves], "left_out"] = "is there again under another label or split"

    if (used := table.left_out == "").any():
        table.loc[used, "source_group"] = grouping.source_groups(table[used])
        table["group"] = table.source_group
        if settings.data.near_duplicates:
            found = grouping.with_near_duplicates(table[used])
            table.loc[used, found.columns] = found
            table.loc[table.copies_test, "left_out"] = "is nearly the same as a test image"
        used = table.left_out == ""
        table.loc[used, "split"] = splits.assign(table[used], settings.data, settings.seed)
    return table


def content_digest(table: pd.DataFrame) -> str:
    """Hash the pixels, labels, given splits and given groups. Names and order are ignored."""
    images, names = table[table.source_group != ""], ("label", "given_split", "source_group")
    columns = (images[name].tolist() for name in ("fingerprint", *names))
    digest = hashlib.sha256()
    for row in sorted(zip(*columns, strict=True)):
        digest.update(json.dumps(row).encode())
    return digest.hexdigest()
