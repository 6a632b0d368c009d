"""Estimates what a new task does to its domain's old classes, whose images are gone."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from math import fsum
from typing import NamedTuple, Self

import torch
from torch import Tensor

from expertbank.bank.calibration.folds import Trial
from expertbank.bank.class_balance import even_shares
from expertbank.bank.domains.classification import classify
from expertbank.bank.domains.domain import Domain
from expertbank.evaluation.mean_noise import STANDARD_ERRORS, standard_error
from expertbank.evaluation.metrics import mean


@dataclass(frozen=True)
class Loss:
    """A loss of accuracy, as a share. A gain is negative."""

    value: float
    error: float
    """Its standard error."""

    @classmethod
    def of(cls, lost: Tensor, groups: Tensor) -> Self:
        """Average what each image lost (N,). `groups` numbers their patients or videos."""
        return cls(mean(lost), min(standard_error(lost, groups), 1))

    @classmethod
    def balanced(cls, lost: Tensor, classes: Tensor, groups: Tensor) -> Self:
        """Like `of`, but the images' `classes` (N,) count equally."""
        return cls.of(even_shares(classes) * len(classes) * lost, groups)

    @property
    def beyond_noise(self) -> float:
        return self.value - STANDARD_ERRORS * self.error


@dataclass(frozen=True)
class Estimate:
    """What the new task's held-out images say about the classes of its domain."""

    recalls: dict[str, float] = field(default_factory=dict)
    """Each label's recall after the task, if it is new or had an estimate before."""
    losses: dict[str, float] = field(default_factory=dict)
    """The recall that each old label loses, for those on which the images bear."""
    on_known_classes: Loss | None = None
    """The loss on the task's classes that the domain knew already, measured on its images."""
    shortfall: Loss | None = None
    """For a task without a new class, how much less often its images are recognised."""


def estimate(
    before: Domain | None, after: Domain, trials: Sequence[Trial], given: Tensor
) -> Estimate:
    """Estimate from the labels (N,) of `after` that were `given` to the trials' images.

    Confusion is taken to be mutual: an old class loses the same share of its images to a new class
    as the new class loses to it. A class that the task brings again is measured, before and after.
    """
    task, held_out = trials[0].task, _HeldOut.of(trials)
    old_labels = [label for label in before.labels if label in after.labels] if before else []
    old_recalls, is_right = before.recalls if before else {}, (given == held_out.labels).double()

    losses: dict[str, float] = {}
    if of_new := [given[rows] for label, rows in held_out.rows.items() if label not in old_labels]:
        for label in old_labels:
            taken = fsum(mean(each == after.labels.index(label)) for each in of_new)
            losses[label] = min(taken, old_recalls.get(label, 1))
    on_known, recurring = None, [label for label in held_out.rows if label in old_labels]
    # An expert that is replaced may have seen the images, so it cannot be measured on them.
    if before and recurring and task not in before.tasks:
        lost = (_labels_before(before, after, trials) == held_out.labels).double() - is_right
        losses |= {label: mean(lost[held_out.rows[label]]) for label in recurring}
        on_known = held_out.balanced_loss(lost, recurring)

    recalls = {
        label: min(max(old_recalls[label] - losses.get(label, 0), 0), 1)
        for label in old_labels
        if label in old_recalls
    }
    for label, rows in held_out.rows.items():
        share, measured = _share_of_images(after, task, label), mean(is_right[rows])
        recalls[label] = share * measured + (1 - share) * recalls.get(label, measured)

    shortfall = None if of_new else _shortfall(trials, held_out, given, old_recalls)
    return Estimate(recalls, losses, on_known, shortfall)


def by_task(domain: Domain, by_label: Mapping[str, float]) -> dict[str, float]:
    """Average a figure over each task's images, for the tasks whose classes all have one."""
    return {
        expert.task.name: float(
            torch.tensor([by_label[name] for name in expert.task.classes], dtype=torch.float64)
            @ (expert.statistics.counts.double() / expert.statistics.counts.sum())
        )
        for expert in domain.experts
        if set(expert.task.classes) <= by_label.keys()
    }


class _HeldOut(NamedTuple):
    """The truth about the trials' N images."""

    labels: Tensor  # (N,): indices into the domain's labels
    groups: Tensor  # (N,)
    rows: dict[str, Tensor]
    """A mask (N,) of each class's images."""

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        labels, names = torch.cat([trial.labels for trial in trials]), trials[0].domain.labels
        rows = {names[label]: labels == label for label in labels.unique().tolist()}
        return cls(labels, torch.cat([trial.groups for trial in trials]), rows)

    def balanced_loss(self, lost: Tensor, classes: Container[str]) -> Loss | None:
        """Average what each image lost (N,) over some of the classes, which count equally."""
        if not (masks := [rows for label, rows in self.rows.items() if label in classes]):
            return None
        counted = torch.stack(masks).any(dim=0)
        return Loss.balanced(lost[counted], self.labels[counted], self.groups[counted])


def _shortfall(
    trials: Sequence[Trial], held_out: _HeldOut, given: Tensor, recalls: Mapping[str, float]
) -> Loss | None:
    """Return how far the recall on the new images falls short of the earlier `recalls`.

    It is measured with the whole domain and with the new expert alone, and the better one counts.
    Another site's images may suit only their own expert, and those of a small batch only the whole
    domain, but wrong labels suit neither. An image that the domain takes for a class outside the
    task is wrong in both.
    """
    labels = trials[0].domain.labels
    earlier = torch.tensor([recalls.get(label, 0) for label in labels])[held_out.labels]
    together, stays = given == held_out.labels, torch.isin(given, held_out.labels)
    alone = torch.cat([_is_right_alone(trial) for trial in trials]) & stays
    found = (held_out.balanced_loss(earlier - each.double(), recalls) for each in (together, alone))
    return min(filter(None, found), key=lambda loss: loss.value, default=None)


def _is_right_alone(trial: Trial) -> Tensor:
    probabilities = trial.bank.expert(trial.task).probabilities(trial.sample.features)
    return probabilities.argmax(dim=1) == trial.sample.targets


def _labels_before(before: Domain, after: Domain, trials: Sequence[Trial]) -> Tensor:
    """Return what the domain called the trials' images before, as indices into today's labels."""
    samples = (trial.sample for trial in trials)
    given = torch.cat([classify(before, each.features, each.images).label for each in samples])
    return after.classes.label_indices(before.labels)[given]


def _share_of_images(domain: Domain, task: str, label: str) -> float:
    """Return the share of a class's images that one of its batches brought."""
    counts = {
        each.task.name: int(each.statistics.counts[each.task.classes.index(label)])
        for each in domain.experts
        if label in each.task.classes
    }
    return counts[task] / sum(counts.values())
