"""Checks the held-out videos for overlap with training, and runs the main model on them once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, Self

import safetensors.torch
import torch

from expertbank import progress, records, spelling
from expertbank.bank.bank import Bank
from expertbank.bank.experts.expert import Expert
from expertbank.bank.prediction import BATCH
from expertbank.bank.storage import manifest
from expertbank.bank.storage.serialization import load_bank, save_bank
from expertbank.bank.task import Task
from expertbank.data import packs
from expertbank.data.near_duplicates import SAME_IMAGE, Gallery, thumbnail
from expertbank.data.source import Source
from expertbank.data.videos import LabelledVideo, VideoSource
from expertbank.errors import DataError, MissingError, UsageError
from expertbank.held_out.videos import ingest_learned, ingest_separate, refuse_videos
from expertbank.settings import HEAD
from expertbank.steps.request import VideoRequest
from expertbank.steps.video import training_features
from expertbank.steps.workspace import Workspace
from expertbank.video import tuning
from expertbank.video.frames import UNLABELLED, Frames
from expertbank.video.trials import VideoBenchmark

PREPARED = "videos.json"
WITHOUT_BATCHES = "These figures are of the task's own expert. In use, its batches vote with it."
WITHOUT_SOURCE = (
    "The task's data was not there. So the head learned from drawn features, and overlap between "
    "these videos and training was not checked."
)


@dataclass(frozen=True)
class PreparedVideo:
    """One video whose main probabilities, features and true labels are in the workspace."""

    row: int
    split: str
    group: str
    slots: list[packs.Slot]
    """Its frames' pixels, which are kept only if an auxiliary network will read them."""
    frames: int
    seconds: float
    """The time that decoding and the main model took."""
    similarity: float
    """The highest similarity between one of its labelled frames and a training image."""

    def load(self, work: Workspace) -> tuning.Video:
        tensors = safetensors.torch.load_file(_tensor_file(work, self))
        images = packs.PackedImages(work.features, self.slots)
        frames = Frames(tensors["main"].numpy(), tensors["features"], images)
        return tuning.Video(frames, tensors["truth"].numpy(), self.group)


@dataclass(frozen=True)
class PreparedVideos:
    """The validation and test videos of a run, which every later step reads."""

    videos: list[PreparedVideo]
    classes: tuple[str, ...]
    has_source: bool
    notes: list[str]

    @classmethod
    def read(cls, work: Workspace) -> Self:
        return records.read(cls, work.features / PREPARED)

    def split(self, name: str) -> list[PreparedVideo]:
        return [video for video in self.videos if video.split == name]

    def benchmark(self, request: VideoRequest, work: Workspace) -> VideoBenchmark:
        validation, test = ([v.load(work) for v in self.split(name)] for name in ("val", "test"))
        seconds = sum(v.seconds for v in self.videos) / sum(v.frames for v in self.videos)
        window, stride = request.adaptation.window, request.settings.adaptify.stride
        return VideoBenchmark(validation, test, self.classes, seconds, window, stride)


def smoother_names(request: VideoRequest) -> list[str]:
    """Return what is to be tried: Adaptify with each auxiliary model, and then each filter."""
    return [*request.adaptation.auxiliaries, *tuning.FILTERS]


def prepare_videos(request: VideoRequest, parent: Path, work: Workspace) -> list[str]:
    """Put the videos and the task's expert in the workspace, and return the smoothers to try."""
    if not manifest.holds_bank(parent):
        raise UsageError(
            f"The bank has no champion yet. Learn the task {request.task!r} first.", anonymous=True
        )
    champion = load_bank(parent)
    bank = champion.of_expert(request.task)
    if len((task := bank.experts[0].task).classes) == 1:
        raise UsageError(f"{task.name} has one class, so its label never changes.", anonymous=True)
    network_names = [name for name in request.adaptation.auxiliaries if name != HEAD]
    for name in network_names:
        from expertbank.bank import networks

        networks.require_known(name)

    learned = _learned_data(request, task, work)
    if learned is None and network_names:
        raise UsageError(
            f"Without the task's data, {network_names[0]} cannot be trained. Use {HEAD}.",
            anonymous=True,
        )
    videos, notes = _held_out_videos(request, task, learned, work)
    if len(champion.domain_of(task.name).committee_of(task.name).experts) > 1:
        notes.append(WITHOUT_BATCHES)
    save_bank(bank, work.bank)
    work.features.mkdir(parents=True, exist_ok=True)
    models = _main_models(bank, learned, work)
    prepared = [
        _run_main_model(models[video.split], video, work, keep_pixels=bool(network_names))
        for video in progress.track(videos, "Running the main model on videos", len(videos))
    ]
    trained_on = [v for v, p in zip(videos, prepared, strict=True) if p.similarity >= SAME_IMAGE]
    refuse_videos("These videos show an image that was trained on", trained_on)
    result = PreparedVideos(prepared, task.classes, learned is not None, notes)
    records.write(result, work.features / PREPARED)
    return smoother_names(request)


def _learned_data(request: VideoRequest, task: Task, work: Workspace) -> VideoSource | None:
    """Return the data that the task learned, or None if it is gone and other videos are named."""
    if not request.source:
        return None
    try:
        source = Source.fetch(request.source, work.dataset, request.layout)
        return ingest_learned(source, task, work.dataset)
    except MissingError:
        if request.adaptation.videos:
            return None
        raise


def _held_out_videos(
    request: VideoRequest, task: Task, learned: VideoSource | None, work: Workspace
) -> tuple[Sequence[LabelledVideo], list[str]]:
    source = request.adaptation.videos or request.source
    notes: list[str] = []
    if learned and source == request.source:
        videos = learned.held_out()
    else:
        fetched = Source.fetch(source, work.videos, request.adaptation.layout or request.layout)
        videos, notes = ingest_separate(fetched, task, learned, request.settings, work.videos)
    if {video.split for video in videos} != {"val", "test"}:
        raise DataError(
            "Adaptify needs a validation video and a test video, of different patients. "
            "Name labelled videos with --videos.",
            anonymous=True,
        )
    return videos, notes if learned else [WITHOUT_SOURCE, *notes]


class _MainModel(NamedTuple):
    bank: Bank
    gallery: Gallery | None
    """The images that it learned from, if they are still there."""


def _main_models(bank: Bank, learned: VideoSource | None, work: Workspace) -> dict[str, _MainModel]:
    """Return the model for each split of the videos.

    The expert has learned from its validation split too, and would hardly ever flicker there. So
    smoothers are tuned on a stand-in that learns from the training split alone.
    """
    if learned is None:
        return dict.fromkeys(("val", "test"), _MainModel(bank, None))
    (expert,), data = bank.experts, learned.dataset
    training_features.embed(bank, data, work)
    fitted = Expert.fit(expert.task, training_features.load(work, with_validation=False))
    return {
        "val": _MainModel(
            bank.with_stand_in(expert.with_parts_of(fitted)),
            Gallery(map(thumbnail, data.examples("train")[0])),
        ),
        "test": _MainModel(bank, Gallery(map(thumbnail, data.pixels(data.learned)))),
    }


def _run_main_model(
    model: _MainModel, video: LabelledVideo, work: Workspace, *, keep_pixels: bool
) -> PreparedVideo:
    bank, gallery = model
    (expert,) = bank.experts
    targets = {spelling.key(name): index for index, name in enumerate(expert.task.classes)}
    parts, slots, seconds, similarity, start = [], [], 0.0, 0.0, perf_counter()
    for batch in batched(video.frames(), BATCH):
        images = [pixels for pixels, _ in batch]
        features = bank.embed(images)
        main = expert.probabilities(features, images)
        seconds += perf_counter() - start

        truth = [targets.get(spelling.key(label), UNLABELLED) for _, label in batch]
        parts.append((main, features, torch.tensor(truth)))
        if gallery:
            labelled = [pixels for pixels, label in batch if label]
            similarity = max(similarity, gallery.similarity(labelled))
        if keep_pixels:
            slots += [packs.append(work.features, "frames.bin", pixels) for pixels in images]
        start = perf_counter()
    columns = map(torch.cat, zip(*parts, strict=True))
    tensors = dict(zip(("main", "features", "truth"), columns, strict=True))
    safetensors.torch.save_file(tensors, _tensor_file(work, video))
    frames = len(tensors["truth"])
    return PreparedVideo(video.row, video.split, video.group, slots, frames, seconds, similarity)


def _tensor_file(work: Workspace, video: LabelledVideo | PreparedVideo) -> Path:
    return work.features / f"video-{video.split}-{video.row}.safetensors"
