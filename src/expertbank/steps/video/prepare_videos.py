"""Screens the held-out videos once: for overlap with training, and through the main model."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Self

import safetensors.torch
import torch

from expertbank import progress, records
from expertbank.bank import prediction
from expertbank.bank.bank import Bank
from expertbank.bank.storage import manifest, serialization
from expertbank.data import near_duplicates
from expertbank.data.packs import Spool
from expertbank.data.videos import Footage, Recording
from expertbank.errors import DataError, UsageError
from expertbank.held_out.videos import learned_source, recordings_of, refuse
from expertbank.parallel import batches
from expertbank.settings import HEAD
from expertbank.steps.request import Request
from expertbank.steps.workspace import Workspace
from expertbank.video import tuning
from expertbank.video.frames import UNLABELLED, Frames

SCREENING = "screening.json"


@dataclass(frozen=True)
class Screening:
    rows: dict[str, list[int]]
    """Split -> each video's first row."""
    has_source: bool
    seconds_per_frame: float
    """Of decoding and the main model."""
    notes: list[str]

    @classmethod
    def read(cls, work: Workspace) -> Self:
        return records.read(cls, work.features / SCREENING)


def screen(request: Request, parent: Path, work: Workspace) -> list[str]:
    """Leaves the task's expert in the workspace. Returns the methods, to be tried side by side."""
    assert request.adaptation
    if not manifest.holds_bank(parent):
        raise UsageError(f"The bank has no champion yet. Learn the task {request.task!r} first.")
    bank = serialization.load(parent).only(request.task)
    task, auxiliaries = bank.experts[0].task, request.adaptation.auxiliaries
    names = [name for name in auxiliaries if name != HEAD]
    for name in names:
        from expertbank.bank import networks

        networks.require_known(name)

    notes: list[str] = []
    source = learned_source(request, task, work)
    if source is None:
        if names:
            raise UsageError(f"Without the task's data, {names[0]} cannot be trained. Use {HEAD}.")
        notes.append(
            "The task's data was not there. So the head learned from drawn features, and overlap "
            "between these videos and training was not checked."
        )
    recordings = recordings_of(request, task, source, work, notes)
    rows = {
        split: [each.row for each in recordings if each.split == split] for split in ("val", "test")
    }
    if not all(rows.values()):
        raise DataError(
            "Adaptify needs a validation video and a test video, of different patients. "
            "Name labelled videos with --videos."
        )
    serialization.save(bank, work.bank)
    work.features.mkdir(parents=True, exist_ok=True)
    pace = _watch_all(bank, recordings, source, work, keep_images=bool(names))
    records.write(Screening(rows, source is not None, pace, notes), work.features / SCREENING)
    return [*auxiliaries, *tuning.FILTERS]


@contextmanager
def videos(work: Workspace, split: str) -> Iterator[list[tuning.Video]]:
    with ExitStack() as files:
        found = []
        for row in Screening.read(work).rows[split]:
            file = _file(work, row)
            seen = safetensors.torch.load_file(file)
            pack = file.with_suffix(".pixels")
            shapes = seen["shapes"].tolist()
            images = Spool(files.enter_context(pack.open("rb")), shapes) if shapes else ()
            frames = Frames(seen["main"].numpy(), seen["features"], images)
            found.append(tuning.Video(frames, seen["truth"].numpy()))
        yield found


def _watch_all(
    bank: Bank,
    recordings: Sequence[Recording],
    source: Footage | None,
    work: Workspace,
    *,
    keep_images: bool,
) -> float:
    """Returns the seconds that a frame took to decode and to label."""
    data = source.dataset if source else None
    gallery = near_duplicates.Gallery(data.pixels(data.split("train"))) if data else None
    watched = [
        _watch(bank, each, gallery, _file(work, each.row), keep_images)
        for each in progress.track(recordings, "Running the main model on videos", len(recordings))
    ]
    seen = [
        r
        for r, each in zip(recordings, watched, strict=True)
        if each.likeness >= near_duplicates.ALIKE
    ]
    refuse("These videos show an image that was trained on", seen)
    return sum(each.seconds for each in watched) / sum(each.frames for each in watched)


@dataclass
class _Watched:
    frames: int = 0
    seconds: float = 0.0
    likeness: float = 0.0


def _watch(
    bank: Bank,
    recording: Recording,
    gallery: near_duplicates.Gallery | None,
    file: Path,
    keep_images: bool,
) -> _Watched:
    targets = {name.casefold(): index for index, name in enumerate(bank.experts[0].task.classes)}
    watched, parts, start = _Watched(), [], perf_counter()
    with file.with_suffix(".pixels").open("wb") as pack:
        kept = Spool(pack)
        for batch in batches(recording.frames(), prediction.BATCH):
            images = [pixels for pixels, _ in batch]
            features = bank.embed(images)
            main = bank.experts[0].probabilities(features, images)
            watched.frames += len(batch)
            watched.seconds += perf_counter() - start

            truth = [targets.get(label.casefold(), UNLABELLED) for _, label in batch]
            parts.append((main, features, torch.tensor(truth)))
            if gallery:
                labelled = [pixels for pixels, label in batch if label]
                watched.likeness = max(watched.likeness, gallery.likeness(labelled))
            for pixels in images if keep_images else ():
                kept.keep(pixels)
            start = perf_counter()
    columns = dict(
        zip(("main", "features", "truth"), map(torch.cat, zip(*parts, strict=True)), strict=True)
    )
    safetensors.torch.save_file(columns | {"shapes": torch.tensor(kept.shapes)}, file)
    return watched


def _file(work: Workspace, row: int) -> Path:
    return work.features / f"video-{row}.safetensors"
