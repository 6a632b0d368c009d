"""The labelled videos of a source, to be read at every frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Self

from expertbank.data import grouping
from expertbank.data.dataset import Dataset
from expertbank.data.decoding.depth import Display
from expertbank.data.decoding.frames import with_pixels
from expertbank.data.layouts.listing import Item, Selection
from expertbank.data.source import Source
from expertbank.pixels import Pixels
from expertbank.settings import Settings


@dataclass(frozen=True)
class LabelledVideo:
    """One video of a source, with the split that it is in."""

    item: Item
    split: str
    group: str
    """Videos that have a patient or a frame in common share a group."""
    patients: frozenset[str]
    display: Display

    @property
    def row(self) -> int:
        """The video's first row in the source, which identifies it where no name may be shown."""
        return self.item.annotations[0].row

    def frames(self) -> Iterator[tuple[Pixels, str]]:
        """Yield every frame with its label, which is empty outside the labelled intervals."""
        annotations = self.item.annotations
        for frame, pixels in with_pixels(self.item.frames(), self.display):
            yield pixels, next((e.label for e in annotations if e.interval.holds(frame)), "")


@dataclass(frozen=True, eq=False)
class VideoSource:
    """An ingested source whose videos can be read again, at every frame."""

    dataset: Dataset
    """The source's still images, and the frames that were sampled from its videos."""
    videos: Sequence[LabelledVideo]

    @classmethod
    def read(
        cls,
        source: Source,
        selection: Selection,
        settings: Settings,
        folder: Path,
        display: Display,
    ) -> Self:
        dataset = Dataset.read(source, selection, settings, folder, display)
        sampled = dict(list(dataset.images[dataset.images.frame >= 0].groupby("file")))
        videos = [
            LabelledVideo(
                item,
                min(rows.split, key=["train", "val", "test"].index),
                rows.group.iloc[0],
                frozenset(grouping.patients(rows)),
                display,
            )
            for item in (source.labelled(selection).items if sampled else ())
            if (rows := sampled.get(item.name)) is not None
        ]
        return cls(dataset, videos)

    def held_out(self) -> list[LabelledVideo]:
        return [each for each in self.videos if each.split != "train"]

    def split_in_halves(self, seed: int) -> list[LabelledVideo]:
        """Assign the groups of a wholly held-out source to validation and test, by turns.

        They are ordered by their commonest label first, so that both sides get every class.
        """
        rows = self.dataset.images
        barred = set(rows.group[rows.given_split == "train"])
        videos = [each for each in self.videos if each.group not in barred]
        groups = sorted({each.group for each in videos})
        Random(seed).shuffle(groups)
        groups.sort(key=lambda group: rows.label[rows.group == group].mode().iloc[0])
        splits = {group: ("val", "test")[place % 2] for place, group in enumerate(groups)}
        return [replace(each, split=splits[each.group]) for each in videos]
