"""The command `predict`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path
from statistics import fmean

from expertbank import inference, progress
from expertbank.data.layouts.listing import Listing
from expertbank.data.source import Source
from expertbank.data.sources import s3
from expertbank.data.sources.choices import Columns, Layout
from expertbank.errors import DataError, UsageError
from expertbank.percentages import rounded_confidence
from expertbank.registry.references import load_model
from expertbank.reports import segments as segment_files
from expertbank.reports.segments import PredictedSegment
from expertbank.scratch import scratch
from expertbank.settings import CHAMPION, DEFAULT_BANK, Router
from expertbank.spelling import printable

TASK_WARNING = (
    "warning: With --task, other tasks' classes are never flagged, and the thresholds were not "
    "tuned for these probabilities."
)


@dataclass(frozen=True, slots=True)
class FilePrediction:
    """The prediction for one image file, or for one frame of a video. See `Prediction`."""

    path: str
    label: str | None
    """The class's name, or None when the image is unknown."""
    nearest: str
    task: str
    confidence: float
    unknown: bool
    domain: str
    probabilities: dict[str, float]
    novelty: float
    flagged: list[str]
    refer: bool
    version: int | None = field(compare=False)
    """The version that answered. Two versions' predictions are equal if their answers are."""
    frame: int | None = None
    time: float | None = None


class Predictions(list[FilePrediction]):
    """A prediction for each image and frame, in the order of the paths, and what was left out."""

    unreadable: dict[str, str]
    """Why each of these paths could not be read."""
    passed_over: list[str]
    """Files that were found in a folder and are not scans."""
    passed_over_kinds: dict[str, str]
    """What each of those is."""
    mixed: list[str]
    """Folders that were passed as a continuum, and seem to hold several tasks."""

    @property
    def segments(self) -> list[PredictedSegment]:
        """The videos' runs of one label."""
        frames = (each for each in self if each.frame is not None)

        def key(numbered: tuple[int, FilePrediction]) -> tuple[int, str | None, str | None]:
            # A frame's position in the list, minus its number, changes where another video starts.
            position, each = numbered
            return position - (each.frame or 0), each.label, each.label and each.task

        return [_segment([each for _, each in run]) for _, run in groupby(enumerate(frames), key)]


def predict(
    paths: Path | str | Sequence[Path | str],
    *,
    table: str | None = None,
    columns: Columns | None = None,
    images: Path | str | None = None,
    continuum: bool = False,
    task: str | None = None,
    domain: str | None = None,
    router: Router = "blend",
    per_frame: bool = False,
    segments: Path | str | None = None,
    timeline: Path | str | None = None,
    model: Path | str | int = CHAMPION,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Predictions:
    """Label images, videos and all that folders hold, at any depth, and the files that tables name.

    With `continuum`, the images of one folder are taken to belong to one task. `task` or
    `domain` says what all the images are known to be. Videos are smoothed, unless `per_frame`, for
    each task that `adaptify` has seen. `segments` and `timeline` name a CSV file and a picture to
    write of them.
    """
    segment_files.require_writable(segments, timeline)
    names = [str(path) for path in ([paths] if isinstance(paths, Path | str) else paths)]
    with scratch() as folder:
        sources = [Source.fetch(n, folder, Layout.given(table, columns, images)) for n in names]
        listings = [(printable(source.base), source.unlabelled()) for source in sources]
        for note in (note for _, listing in listings for note in listing.account.notes):
            progress.announce(note)
        loaded, version = load_model(model, bank, home, folder)
        if task and loaded.domain_of(task).thresholds:
            progress.announce(TASK_WARNING)
        inputs = chain.from_iterable(_inputs(*each, continuum) for each in listings)
        total = sum(listing.count for _, listing in listings)
        results = inference.predict_files(
            inference.restrict(loaded, router, task, domain),
            progress.track(inputs, "Labelling files", total),
            router,
            per_frame=per_frame,
        )
    if not results.predictions and not results.unreadable:
        raise DataError(f"There is no image or video in {', '.join(names)}.")

    predictions = Predictions(
        FilePrediction(str(at.key), **vars(each), version=version, frame=at.frame, time=at.time)
        for at, each in results.predictions
    )
    predictions.unreadable = results.unreadable
    predictions.passed_over_kinds = results.passed_over | {
        os.path.join(base, name): kind
        for base, listing in listings
        for name, kind in listing.account.passed_over.items()
    }
    predictions.passed_over = sorted(predictions.passed_over_kinds)
    predictions.mixed = list(map(str, results.mixed))
    if (segments or timeline) and not predictions.segments and not results.unreadable:
        raise UsageError(f"There is no video in {', '.join(names)}, to write segments of.")
    if segments:
        segment_files.write(predictions.segments, Path(segments))
    if timeline:
        segment_files.draw(predictions.segments, Path(timeline))
    return predictions


def _segment(frames: Sequence[FilePrediction]) -> PredictedSegment:
    first, last = frames[0], frames[-1]
    confidence = rounded_confidence(fmean(e.confidence for e in frames)) if first.label else None
    return PredictedSegment(
        first.path, first.frame or 0, last.frame or 0, first.label, first.label and first.task,
        confidence, first.time, last.time,
    )  # fmt: skip


def _inputs(base: str, listing: Listing, continuum: bool) -> Iterator[inference.Input[str]]:
    for item in listing.items:
        path = os.path.join(base, item.name) if item.name else base
        folder = os.path.dirname(path if s3.is_s3_uri(base) else os.path.abspath(path))
        yield inference.Input(path, item, folder if continuum else None)
