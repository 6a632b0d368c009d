"""A video's predictions, as runs of one label."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from expertbank.errors import UsageError
from expertbank.reports import MARK, tables

if TYPE_CHECKING:
    from expertbank.api.predict import Prediction


@dataclass(frozen=True)
class Segment:
    """Its frames include the last, as in a label table."""

    path: str
    first_frame: int
    last_frame: int
    label: str | None
    task: str | None
    confidence: float | None
    """The mean of its frames'."""
    first_time: float | None
    last_time: float | None


COLUMNS = [field.name for field in fields(Segment)]


def of(predictions: Iterable["Prediction"]) -> list[Segment]:
    found = []
    frames = (each for each in predictions if each.frame is not None)
    # The frame's number less its place in the list changes wherever another video starts.
    runs = groupby(
        enumerate(frames),
        lambda p: (p[0] - (p[1].frame or 0), p[1].label, p[1].label and p[1].task),
    )
    for (_, label, task), run in runs:
        members = [each for _, each in run]
        first, last = members[0], members[-1]
        confidence = round(fmean(each.confidence for each in members), 4) if label else None
        found.append(
            Segment(
                first.path,
                first.frame or 0,
                last.frame or 0,
                label,
                task,
                confidence,
                first.time,
                last.time,
            )
        )
    return found


def require_writable(table: Path | str | None, picture: Path | str | None) -> None:
    """Before the work. A slip must not write over a scan or a label table."""
    for file, endings in ((table, (".csv",)), (picture, (".png", ".svg", ".pdf"))):
        if file and Path(file).suffix.lower() not in endings:
            raise UsageError(f"{file} must end in {' or '.join(endings)}.")
        if file and not Path(file).parent.is_dir():
            raise UsageError(f"There is no folder {Path(file).parent} for {Path(file).name}.")
    if table and Path(table).is_file() and tables.header(Path(table)) not in ([], COLUMNS):
        raise UsageError(f"{table} holds something other than segments. Name another file.")
    if picture and Path(picture).is_file() and MARK.encode() not in Path(picture).read_bytes():
        raise UsageError(f"{picture} holds something other than a timeline. Name another file.")


def write(segments: Sequence[Segment], file: Path) -> None:
    tables.write(file, COLUMNS, map(astuple, segments))


def draw(segments: Sequence[Segment], file: Path) -> None:
    from expertbank.reports import timelines

    tracks: dict[str, list[str | None]] = {}
    for each in segments:
        frames = tracks.setdefault(each.path, [])
        frames[each.first_frame :] = [each.label] * (each.last_frame - each.first_frame + 1)
    classes = sorted({each.label for each in segments if each.label})
    timelines.draw(tracks, classes, "Predicted labels", file, blank="unknown")
