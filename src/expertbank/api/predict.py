"""`predict`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from expertbank import inference, progress
from expertbank.data.sources import layouts, s3
from expertbank.data.sources.listing import Listing, printable
from expertbank.errors import DataError, UsageError
from expertbank.registry import references
from expertbank.reports import segments as runs
from expertbank.scratch import scratch
from expertbank.settings import DEFAULT_BANK, Router


@dataclass(frozen=True, slots=True)
class Prediction:
    path: str
    label: str | None
    """None when the image is unknown."""
    nearest: str
    task: str
    confidence: float
    unknown: bool
    frame: int | None = None
    time: float | None = None


class Predictions(list[Prediction]):
    """One an image or frame, in the order of the paths, with what was not labelled beside them."""

    unreadable: dict[str, str]
    """Path -> why."""
    passed_over: list[str]
    """Files that were found in a folder and are not images."""
    mixed: list[str]
    """Folders that were passed as a continuum, and seem to hold several tasks."""

    @property
    def segments(self) -> list[runs.Segment]:
        """The videos' runs of one label."""
        return runs.of(self)


def predict(
    paths: Path | str | Sequence[Path | str],
    *,
    continuum: bool = False,
    task: str | None = None,
    router: Router = "blend",
    per_frame: bool = False,
    segments: Path | str | None = None,
    timeline: Path | str | None = None,
    model: Path | str | int = "champion",
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Predictions:
    """Label images, videos and all that folders hold, at any depth.

    With `continuum`, the images of one folder are taken to belong to one task. Videos are
    steadied, unless `per_frame`, for each task that `adaptify` has seen. `segments` and `timeline`
    name a CSV file and a picture to write of them.
    """
    runs.require_writable(segments, timeline)
    names = [str(path) for path in ([paths] if isinstance(paths, Path | str) else paths)]
    with scratch() as folder:
        listings = [layouts.unlabelled(layouts.fetch(name, folder)) for name in names]
        loaded = references.load(model, bank, home, folder)
        inputs = chain.from_iterable(
            _inputs(name, listing, continuum) for name, listing in zip(names, listings, strict=True)
        )
        total = sum(listing.count for listing in listings)
        labels = inference.label(
            loaded,
            progress.track(inputs, "Labelling files", total),
            router,
            task,
            per_frame=per_frame,
        )
    if not labels.answers and not labels.unreadable:
        raise DataError(f"There is no image or video in {', '.join(names)}.")

    predictions = Predictions(
        Prediction(
            str(at.key), a.label, a.nearest, a.task, a.confidence, a.unknown, at.frame, at.time
        )
        for at, a in labels.answers
    )
    predictions.unreadable = labels.unreadable
    predictions.passed_over = labels.passed_over
    predictions.mixed = list(map(str, labels.mixed))
    if (segments or timeline) and not predictions.segments and not labels.unreadable:
        raise UsageError(f"There is no video in {', '.join(names)}, to write segments of.")
    if segments:
        runs.write(predictions.segments, Path(segments))
    if timeline:
        runs.draw(predictions.segments, Path(timeline))
    return predictions


def _inputs(source: str, listing: Listing, continuum: bool) -> Iterator[inference.Input[str]]:
    base = printable(os.path.dirname(source) if layouts.is_table(source) else source)
    for item in listing.items:
        path = os.path.join(base, item.name) if item.name else base
        folder = os.path.dirname(path if s3.names(source) else os.path.abspath(path))
        yield inference.Input(path, item, folder if continuum else None)
