"""The labelled videos of a source, to be read at every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Self

from expertbank.data.dataset import Dataset
from expertbank.data.decoding.frames import Pixels
from expertbank.data.sources import layouts
from expertbank.data.sources.listing import Item, Selection
from expertbank.parallel import ahead
from expertbank.settings import Settings


@dataclass(frozen=True)
class Recording:
    item: Item
    split: str
    group: str
    """Shared by all videos with a patient or a frame in common."""
    patients: frozenset[str]

    @property
    def row(self) -> int:
        """What stands for it wherever its name may not."""
        return self.item.entries[0].row

    def frames(self) -> Iterator[tuple[Pixels, str]]:
        """Each with its label, which is empty outside every interval."""
        entries = self.item.entries
        for frame, pixels in ahead(lambda frame: (frame, frame.pixels()), self.item.frames()):
            yield pixels, next((e.label for e in entries if e.interval.holds(frame)), "")


@dataclass(frozen=True, eq=False)
class Footage:
    dataset: Dataset
    """Its sampled frames and its still images."""
    recordings: Sequence[Recording]

    @classmethod
    def ingest(cls, source: str, selection: Selection, settings: Settings, folder: Path) -> Self:
        folder.mkdir(parents=True, exist_ok=True)
        local = layouts.fetch(source, folder)
        dataset = Dataset.ingest(str(local), selection, settings, folder)
        videos = dict(list(dataset.images[dataset.images.frame >= 0].groupby("file")))
        recordings = [
            Recording(
                item,
                min(rows.split, key=["train", "val", "test"].index),
                rows.group.iloc[0],
                frozenset(rows.patient.str.casefold()) - {""},
            )
            for item in (layouts.labelled(local, selection).items if videos else ())
            if (rows := videos.get(item.name)) is not None
        ]
        return cls(dataset, recordings)

    def held_out(self) -> list[Recording]:
        return [each for each in self.recordings if each.split != "train"]

    def halved(self, seed: int) -> list[Recording]:
        """For a source that is all held out: its groups, dealt to validation and test by turns.

        They are ordered by their commonest label first, so that both sides get every class.
        """
        rows = self.dataset.images
        barred = set(rows.group[rows.given_split == "train"])
        recordings = [each for each in self.recordings if each.group not in barred]
        groups = sorted({each.group for each in recordings})
        Random(seed).shuffle(groups)
        groups.sort(key=lambda group: rows.label[rows.group == group].mode().iloc[0])
        splits = {group: ("val", "test")[place % 2] for place, group in enumerate(groups)}
        return [replace(each, split=splits[each.group]) for each in recordings]
