"""From files to predictions. The command line, Python and the served model all use this."""

import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from torch import Tensor

from expertbank.bank import prediction
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import Answer
from expertbank.bank.routing.routing import Evidence
from expertbank.data.decoding.frames import Frame, NotAnImageError, Pixels, UnreadableError
from expertbank.data.packs import Spool
from expertbank.data.sources.listing import Item
from expertbank.errors import UsageError
from expertbank.parallel import ahead, batches
from expertbank.settings import ROUTERS, Router
from expertbank.video.predictor import Follower

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Input(Generic[K]):
    key: K
    item: Item
    continuum: Hashable | None = None


class Place(NamedTuple):
    """Where an image came from."""

    key: Hashable
    continuum: Hashable | None
    frame: int | None
    time: float | None


@dataclass
class Labels(Generic[K]):
    answers: list[tuple[Place, Answer]] = field(default_factory=list)
    unreadable: dict[K, str] = field(default_factory=dict)
    passed_over: list[K] = field(default_factory=list)
    mixed: list[Hashable] = field(default_factory=list)


def narrowed(bank: Bank, task: str | None, router: Router) -> Bank:
    if router not in ROUTERS:
        raise UsageError(f"The router {router!r} is none of {', '.join(ROUTERS)}.")
    return bank.only(task) if task else bank


def label(
    bank: Bank,
    inputs: Iterable[Input[K]],
    router: Router = "blend",
    task: str | None = None,
    *,
    per_frame: bool = False,
    most_images: int | None = None,
) -> Labels[K]:
    """Label every image and frame. Files are decoded on all cores while the trunk runs.

    Only the images of a continuum wait for the end. All others are answered with their batch.
    """
    bank = narrowed(bank, task, router)
    steadies = not per_frame and any(expert.steadying for expert in bank.experts)
    follower = Follower(bank, router) if steadies else None
    labels: Labels[K] = Labels()
    places: list[Place] = []
    answers: list[Answer | None] = []
    waiting = []
    with tempfile.TemporaryFile() as file:  # It has no name, so it goes with the process.
        kept = Spool(file)
        for batch in batches(_images(inputs, labels, most_images), prediction.BATCH):
            at, images = [place for place, _ in batch], [pixels for _, pixels in batch]
            given, evidence = _label_batch(bank, follower, at, images, router)
            if rest := _unanswered(given):
                waiting.append(evidence[rest])
            for index in rest if prediction.needs_second_look(bank) else ():
                kept.keep(images[index])
            places += at
            answers += given

        if rest := _unanswered(answers):
            # A video that broke off has no say, and gets no answer.
            continua = [
                None if places[i].key in labels.unreadable else places[i].continuum for i in rest
            ]
            late, labels.mixed = prediction.answer(
                bank, Evidence.join(waiting), continua, router, kept
            )
            _fill(answers, rest, late)
    pairs = zip(places, answers, strict=True)
    labels.answers = [(at, a) for at, a in pairs if a and at.key not in labels.unreadable]
    return labels


def _label_batch(
    bank: Bank,
    follower: Follower | None,
    places: Sequence[Place],
    images: Sequence[Pixels],
    router: Router,
) -> tuple[list[Answer | None], Evidence]:
    """None stands for an image that waits for the rest of its continuum."""
    alone = router != "noise-region" and all(
        place.continuum is None and (place.frame is None or not follower) for place in places
    )
    features, evidence = prediction.glance(bank, images, alone=alone)
    answers = _follow(follower, places, images, features, evidence)
    if singles := [index for index in _unanswered(answers) if places[index].continuum is None]:
        seen, continua = [images[index] for index in singles], [None] * len(singles)
        _fill(
            answers, singles, prediction.answer(bank, evidence[singles], continua, router, seen)[0]
        )
    return answers, evidence


def _unanswered(answers: Sequence[Answer | None]) -> list[int]:
    return [index for index, answer in enumerate(answers) if answer is None]


def _fill(answers: list[Answer | None], indices: Sequence[int], given: Sequence[Answer]) -> None:
    for index, answer in zip(indices, given, strict=True):
        answers[index] = answer


def _follow(
    follower: Follower | None,
    places: Sequence[Place],
    images: Sequence[Pixels],
    features: Tensor,
    evidence: Evidence,
) -> list[Answer | None]:
    """The answers to a batch's steadied frames, and None for its other images."""
    answers: list[Answer | None] = [None] * len(places)
    starts = [index for index, place in enumerate(places) if index == 0 or not place.frame]
    for start, stop in pairwise([*starts, len(places)]):
        if follower and places[start].frame is not None:
            if places[start].frame == 0:
                follower.reset()
            run = slice(start, stop)
            answers[run] = follower.follow(images[run], features[run], evidence[run])
    return answers


def _images(
    inputs: Iterable[Input[K]], labels: Labels[K], most: int | None
) -> Iterator[tuple[Place, Pixels]]:
    """Files that give none are noted in `labels`."""
    count = 0
    for source, opened in ahead(_open, inputs, batch=8):
        try:
            for frame, pixels in _frames(source.item, opened):
                if count == most:
                    raise UsageError(f"A request may hold {most:,} images or frames.")
                count += 1
                yield Place(source.key, source.continuum, frame.index, frame.time), pixels
        except UnreadableError as error:
            if isinstance(error, NotAnImageError) and not source.item.named:
                labels.passed_over.append(source.key)
            else:
                labels.unreadable[source.key] = str(error)


def _open(source: Input[K]) -> tuple[Input[K], Frame | UnreadableError | None]:
    """Decodes a still image. A video is too large to hold, and is left for its turn."""
    try:
        first = next(source.item.frames())
    except UnreadableError as error:
        return source, error
    return source, first if first.index is None else None


def _frames(item: Item, opened: Frame | UnreadableError | None) -> Iterable[tuple[Frame, Pixels]]:
    if isinstance(opened, UnreadableError):
        raise opened
    if opened:
        return [(opened, opened.pixels())]
    return ahead(lambda frame: (frame, frame.pixels()), item.frames())
