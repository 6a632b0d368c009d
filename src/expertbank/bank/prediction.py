"""Labels for a stream of images, some of which may form continua."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import torch

from expertbank.bank.bank import CHUNK, Bank
from expertbank.bank.routing import Evidence, seems_mixed
from expertbank.bank.trunk import Pixels
from expertbank.parallel import batches
from expertbank.settings import Router

BATCH = 256


@dataclass(frozen=True, slots=True)
class Answer:
    label: str | None
    """None when the image is unknown."""
    nearest: str
    task: str
    confidence: float
    """The probability that `nearest` is right, if the image is of a learned class."""
    unknown: bool


def look(bank: Bank, images: Iterable[Pixels]) -> Evidence:
    """Only a batch of images is held at a time."""
    parts = [bank.weigh(bank.embed(batch)) for batch in batches(images, BATCH)]
    return Evidence.join(parts or [bank.weigh(bank.embed([]))])


def answer(
    bank: Bank, evidence: Evidence, continua: Sequence[Hashable | None], router: Router
) -> tuple[list[Answer], list[Hashable]]:
    """Each image's answer, and the continua that seem to mix tasks.

    `continua` names each image's continuum, or is None for an image that stands alone.
    """
    members = defaultdict(list)
    for image, continuum in enumerate(continua):
        members[continuum].append(image)

    answers, mixed = {}, []
    for continuum, images in members.items():
        indices = torch.tensor(images)
        for group in indices[:, None].split(CHUNK) if continuum is None else [indices[None]]:
            seen = evidence[group]
            decision = bank.routing.decide(seen, router)
            if continuum is not None and seems_mixed(decision.doubts):
                mixed.append(continuum)
            columns = (group, decision.label, decision.task, decision.confidence, seen.unknown)
            rows = zip(*(column.flatten().tolist() for column in columns), strict=True)
            for image, label, task, confidence, unknown in rows:
                nearest, name = bank.routing.labels[label], bank.experts[task].task.name
                answers[image] = Answer(
                    None if unknown else nearest, nearest, name, confidence, unknown
                )
    return [answers[image] for image in range(len(continua))], mixed
