"""Finds the videos on which a task's smoother may fairly be tuned and scored."""

from collections.abc import Sequence
from pathlib import Path

from expertbank import spelling
from expertbank.bank.task import Task
from expertbank.data import grouping
from expertbank.data.decoding.depth import Display
from expertbank.data.findings import Case, refuse
from expertbank.data.layouts.listing import Selection
from expertbank.data.source import Source
from expertbank.data.videos import LabelledVideo, VideoSource
from expertbank.errors import DataError
from expertbank.settings import Settings


def ingest_learned(source: Source, task: Task, folder: Path) -> VideoSource:
    """Ingest the data that a task learned, split as it was then. Other data is refused."""
    selection, settings = Selection(task.classes), task.restored_settings()
    learned = VideoSource.read(source, selection, settings, folder, Display([task.scaling]))
    if learned.dataset.digest != task.digest:
        raise DataError(
            f"{source.name} is not the data that {task.name} learned: its digest is "
            f"{learned.dataset.digest[:12]}, and the expert's {task.digest[:12]}. Other videos go "
            "after --videos. If that data is gone, leave SOURCE out.",
            anonymous=True,
        )
    return learned


def ingest_separate(
    source: Source, task: Task, learned: VideoSource | None, settings: Settings, folder: Path
) -> tuple[list[LabelledVideo], list[str]]:
    """Ingest videos that come apart from a task's data. Return them, and notes for the user."""
    separate = VideoSource.read(source, Selection(), settings, folder, Display([task.scaling]))
    notes = []
    separate.dataset.require_labelled()
    if {"val", "test"} <= set(separate.dataset.images.given_split):
        videos = separate.held_out()
    else:
        videos = separate.split_in_halves(settings.seed)
        notes.append("The held-out videos were split in halves, one to tune on and one to test on.")

    validating = {each.group for each in videos if each.split == "val"}
    twice = [each for each in videos if each.split == "test" and each.group in validating]
    refuse_videos("These test videos share a patient or a frame with a validation video", twice)
    if learned:
        # Validation videos go to a stand-in, which learns from the training split alone.
        seen = {"val": learned.dataset.split("train"), "test": learned.dataset.learned}
        patients = {split: grouping.patients(rows) for split, rows in seen.items()}
        shared = [each for each in videos if each.patients & patients[each.split]]
        refuse_videos("These videos share a patient with training", shared)

    known = set(map(spelling.key, task.classes))
    if others := [name for name in separate.dataset.classes if spelling.key(name) not in known]:
        notes.append(f"Frames of {len(others)} classes that {task.name} lacks were not scored.")
    return [
        v for v in videos if any(spelling.key(a.label) in known for a in v.item.annotations)
    ], notes


def refuse_videos(title: str, videos: Sequence[LabelledVideo]) -> None:
    refuse(title, [Case("", each.row, each.item.name) for each in videos])
