"""Labels for a stream of images, some of which may form continua."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from expertbank.bank.bank import CHUNK, Bank
from expertbank.bank.images import Pixels
from expertbank.bank.routing.routing import Decision, Evidence, seems_mixed
from expertbank.parallel import batches
from expertbank.settings import Router

BATCH = 512


@dataclass(frozen=True, slots=True)
class Answer:
    label: str | None
    """None when the image is unknown."""
    nearest: str
    task: str
    confidence: float
    """The probability that `nearest` is right, if the image is of a learned class."""
    unknown: bool


def glance(bank: Bank, images: Sequence[Pixels], *, alone: bool = False) -> tuple[Tensor, Evidence]:
    """Features and evidence. Backbones that only label wait for `answer` to choose among them."""
    features = bank.embed(images)
    if bank.routing.as_published:
        return features, bank.consult(bank.weigh(features), images)
    return features, bank.weigh(features, alone=alone)


def look(bank: Bank, images: Iterable[Pixels]) -> Evidence:
    """From every expert and backbone, as scoring needs. Images are held a batch at a time."""
    seen = (bank.consult(bank.weigh(bank.embed(each)), each) for each in batches(images, BATCH))
    return Evidence.join(list(seen))


def needs_second_look(bank: Bank) -> bool:
    """Whether `answer` needs the images again."""
    return bank.has_backbones and not bank.routing.as_published


def answer(
    bank: Bank,
    evidence: Evidence,
    continua: Sequence[Hashable | None],
    router: Router,
    images: Sequence[Pixels] = (),
) -> tuple[list[Answer], list[Hashable]]:
    """Each image's answer, and the continua that seem to mix tasks.

    `continua` names each image's continuum, or is None for an image that stands alone.
    """
    members = defaultdict(list)
    for image, continuum in enumerate(continua):
        members[continuum].append(image)
    alone = torch.tensor(members.pop(None, []), dtype=torch.long)[:, None].split(CHUNK)
    groups = [*filter(len, alone), *(torch.tensor([each]) for each in members.values())]

    decision = _decide(bank, evidence, groups, router)
    if needs_second_look(bank):
        decision = _decide(bank, bank.consult(evidence, images, decision.task), groups, router)
    columns = (decision.label, decision.task, decision.confidence, evidence.unknown)
    labels, tasks = bank.routing.labels, bank.tasks
    answers = [
        Answer(None if unknown else labels[label], labels[label], tasks[task], confidence, unknown)
        for label, task, confidence, unknown in zip(*(c.tolist() for c in columns), strict=True)
    ]
    return answers, [name for name, each in members.items() if seems_mixed(decision.doubts[each])]


def _decide(bank: Bank, evidence: Evidence, groups: Sequence[Tensor], router: Router) -> Decision:
    """For (G, n) groups that hold each image once. The result's fields are (N,), in order."""
    parts = [vars(bank.routing.decide(evidence, group, router)).values() for group in groups]
    order = torch.cat([group.flatten() for group in groups]).argsort()
    fields = zip(*parts, strict=True)
    return Decision(*(torch.cat([part.flatten() for part in field])[order] for field in fields))
