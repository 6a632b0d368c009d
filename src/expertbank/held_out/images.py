"""Finds the images of a labelled source on which a bank may fairly be scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd
import torch
from torch import Tensor

from expertbank import progress, spelling
from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.bank.experts.expert import Sample
from expertbank.bank.prediction import BATCH
from expertbank.bank.task import Task
from expertbank.data import grouping
from expertbank.data.dataset import Dataset, arrange, content_digest
from expertbank.data.decoding.depth import Display
from expertbank.data.layouts.listing import Selection
from expertbank.data.source import Source, class_keys
from expertbank.errors import DataError
from expertbank.evaluation.clinical.answers import Answers
from expertbank.evaluation.outputs import Outputs
from expertbank.evaluation.overlap import FALSE_ALARM_RATE, overlap_p_value, overlapping
from expertbank.evaluation.truth import Truth
from expertbank.inference.files import display_of

MOST_CHECKED_IMAGES = 50_000
"""The check for overlap holds the features of this many. Rows are in the order of their hashes."""
MADE_SPLIT = "those that learning held out for testing"
UNKNOWN_OVERLAP = "whose overlap with training is unknown"


class Score(NamedTuple):
    """What a bank made of the held-out images."""

    bank: Bank
    outputs: Outputs
    truth: Truth
    answers: Answers
    overlap: Callable[[], dict[str, float]]
    """Computes, for each task, the chance that new images would fit its statistics as closely."""
    features: dict[str, Tensor]
    """Those of the first images, by fingerprint."""

    def overlapping(self, false_alarm_rate: float = FALSE_ALARM_RATE) -> list[str]:
        """Return the tasks that seem to have been trained on some of the images."""
        return overlapping(self.overlap(), false_alarm_rate)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The images of a source that are to be scored."""

    dataset: Dataset
    rows: pd.DataFrame
    basis: str
    """Says in words which of the source's images these are."""
    recognised: Sequence[str] = ()
    """The tasks whose data the source holds. None of `rows` was trained or validated on by them."""

    @classmethod
    def read(
        cls,
        source: Source,
        classes: Sequence[str | int],
        bank: Bank,
        folder: Path,
        splits: tuple[str, ...] = ("test",),
    ) -> Self:
        """Take the first of `splits` that the source gives, or the one that learning made, or all.

        A task's data is recognised by its digest, which covers all its classes. So those are read
        even if `classes` asks for only some of them.
        """
        asked, tasks = class_keys(source.name, classes), [e.task for e in bank.experts]
        related = (t for t in tasks if set(asked) & set(map(spelling.key, t.classes)))
        selection = Selection(
            tuple(map(str, classes)), splits, tuple(c for t in related for c in t.classes)
        )
        whole = Dataset.read(
            source, selection, tasks[-1].restored_settings(), folder, display_of(bank)
        )
        dataset = whole
        if asked:
            is_asked = whole.table.label.map(spelling.key).isin(["", *asked])
            dataset = replace(whole, table=whole.table[is_asked])
        dataset.require_labelled()

        rows = dataset.images
        if rows.given_split.isin(splits).any():
            return cls(dataset, rows, f"the source's {rows.given_split.iloc[0]} split")

        learned = _learned_parts(source, selection, whole, tasks)
        for part in learned.values():
            used = part[part.split != "test"]
            rows = rows[~rows.fingerprint.isin(used.fingerprint) & ~rows.file.isin(used.file)]
        if rows.empty:
            raise DataError(
                f"The bank learned {source.name}, and its classes were too small to spare a test "
                "split. Evaluate on other labelled images.",
                anonymous=True,
            )
        return cls(dataset, rows, _describe(rows, tasks, list(learned)), list(learned))

    def announce(self) -> None:
        """Say how the source was read."""
        account = self.dataset.origin.account
        for note in (*account.notes, *account.passed_over_notes()):
            progress.announce(f"  {note}")

    def shared_with(self, other: Self) -> tuple[Self, Self]:
        """Keep the images that two banks both hold out of one source, in the same order."""
        ours, theirs = (
            pd.MultiIndex.from_frame(e.rows[["row", "file", "frame"]]) for e in (self, other)
        )
        if not (is_shared := ours.isin(theirs)).any():
            raise DataError("Each image was learned by one of the versions.", anonymous=True)
        basis = self.basis if is_shared.all() else other.basis
        return (
            replace(self, rows=self.rows[is_shared], basis=basis),
            replace(other, rows=other.rows.iloc[theirs.get_indexer(ours[is_shared])]),
        )

    def score(self, bank: Bank, earlier: Score | None = None) -> Score:
        """Run a bank on the images, and check them for overlap with its training.

        Another bank's `earlier` score spares the trunk its work, if the two share that trunk.
        """
        known = earlier.features if earlier and bank.embeds_like(earlier.bank) else {}
        images = progress.track(self.dataset.pixels(self.rows), "Labelling images", len(self.rows))
        parts: list[Outputs] = []
        kept: list[Tensor] = []
        for batch in batched(zip(images, self.rows.fingerprint, strict=True), BATCH):
            pixels, keys = zip(*batch, strict=True)
            is_known = all(key in known for key in keys)
            features = torch.stack([known[key] for key in keys]) if is_known else bank.embed(pixels)
            parts.append(Outputs.of(bank, features, pixels))
            if len(kept) * BATCH < MOST_CHECKED_IMAGES:
                kept.append(features)
        outputs, features = Outputs.join(parts), torch.cat(kept)
        truth = Truth.by_name(bank, self.rows.label.tolist(), outputs.domain)
        return Score(
            bank,
            outputs,
            truth,
            answers_of(bank, outputs, truth, self.rows),
            lambda: dict(self._overlap(bank, features, truth)),
            dict(zip(self.rows.fingerprint, features, strict=False)),
        )

    @property
    def digest(self) -> str:
        return content_digest(self.rows)

    @cached_property
    def groups(self) -> Tensor:
        """A number (N,) for each image's patient or video."""
        return torch.tensor(self.rows.group.factorize()[0])

    def trials(self, bank: Bank) -> Iterator[Trial]:
        """Yield a trial for each task that has images here."""
        for task in (expert.task for expert in bank.experts):
            is_own = _is_of(self.rows, task)
            if len(rows := self.rows[is_own]):
                images = self.dataset.pixels(rows)
                features = bank.trunk.embed(images, len(rows), task.scale.size)
                sample = Sample(features, _targets(rows, task), images)
                yield Trial(bank, task.name, sample, self.groups[is_own.tolist()])

    def _overlap(self, bank: Bank, features: Tensor, truth: Truth) -> Iterator[tuple[str, float]]:
        for task, is_own in truth.rows_by_task(bank).items():
            expert, rows = bank.expert(task), is_own[: len(features)].nonzero()[:, 0]
            sample = Sample(features[rows], _targets(self.rows.iloc[rows.tolist()], expert.task))
            if task not in self.recognised:
                yield task, overlap_p_value(expert.statistics, sample, self.groups[rows])


def answers_of(bank: Bank, outputs: Outputs, truth: Truth, rows: pd.DataFrame) -> Answers:
    """Return the bank's answers for single images, which are these rows of a dataset."""
    return Answers.of(bank, outputs.predict_alone(bank), truth, *grouping.numbered(rows))


def _learned_parts(
    source: Source, selection: Selection, dataset: Dataset, tasks: Sequence[Task]
) -> dict[str, pd.DataFrame]:
    """Return the rows of each task whose data the source holds, split as they were learned."""
    has_videos, found = bool((dataset.table.frame >= 0).any()), {}
    keys = set(map(spelling.key, dataset.table.label.unique()))
    tables = {tasks[-1].restored_settings().data.frames_per_second: dataset.table}
    for task in (task for task in tasks if set(map(spelling.key, task.classes)) <= keys):
        settings, table = task.restored_settings(), dataset.table
        if has_videos:  # A task's digest covers the frames that it sampled, at its own rate.
            if (rate := settings.data.frames_per_second) not in tables:
                folder = dataset.folder / f"at-{rate}"
                display = Display([task.scaling])
                tables[rate] = Dataset.read(source, selection, settings, folder, display).table
            table = tables[rate]
        part = arrange(table[_is_of(table, task)], settings)
        if content_digest(part) == task.digest:
            found[task.name] = part
    return found


def _describe(rows: pd.DataFrame, tasks: Sequence[Task], recognised: Sequence[str]) -> str:
    settled = {
        name for task in tasks if task.name in recognised for name in rows.label[_is_of(rows, task)]
    }
    if not settled:
        return f"the whole source, {UNKNOWN_OVERLAP}"
    if others := sorted(set(rows.label) - settled):
        return f"{MADE_SPLIT}, and every image of {', '.join(others)}, {UNKNOWN_OVERLAP}"
    return MADE_SPLIT


def _is_of(rows: pd.DataFrame, task: Task) -> pd.Series[bool]:
    return _spelled_as(rows, task).isin(task.classes)


def _targets(rows: pd.DataFrame, task: Task) -> Tensor:
    return torch.tensor(list(map(task.classes.index, _spelled_as(rows, task))), dtype=torch.long)


def _spelled_as(rows: pd.DataFrame, task: Task) -> pd.Series[str]:
    return rows.label.map(spelling.as_known(rows.label.unique(), task.classes))
