"""Estimates what a new task does to its domain's old classes, whose images are gone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import fsum
from typing import Self

import torch
from torch import Tensor

from expertbank.bank.calibration.folds import Trial
from expertbank.bank.class_balance import even_shares
from expertbank.bank.domains.classification import classify
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert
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

    @property
    def beyond_noise(self) -> float:
        return self.value - STANDARD_ERRORS * self.error


@dataclass(frozen=True)
class Estimate:
    """What the new task's held-out images say about the classes of its domain."""

    recalls: dict[str, float] = field(default_factory=dict)
    """Each label's recall after the task, if it is new or had an estimate before."""
    losses: dict[str, float] = field(default_factory=dict)
    """The recall that each old label loses."""
    on_known_classes: Loss | None = None
    """The loss on the task's classes that the domain knew already, measured on its images."""


def estimate(
    before: Domain | None, after: Domain, trials: Sequence[Trial], given: Tensor
) -> Estimate:
    """Estimate from the labels (N,) of `after` that were `given` to the trials' images.

    Confusion is taken to be mutual: an old class loses the same share of its images to a new class
    as the new class loses to it. A class that the task brings again is measured, before and after.
    """
    task, truth = trials[0].task, torch.cat([trial.labels for trial in trials])
    rows = {after.labels[label]: truth == label for label in truth.unique().tolist()}
    known = [label for label in before.labels if label in after.labels] if before else []
    of_new = [given[own] for label, own in rows.items() if label not in known]
    losses = {old: fsum(mean(each == after.labels.index(old)) for each in of_new) for old in known}
    on_known, recurring = None, [label for label in rows if label in known]
    if before and recurring and task not in before.tasks:  # A replaced expert saw these images.
        lost = _right_before(before, after, trials, truth).double() - (given == truth).double()
        losses |= {label: mean(lost[rows[label]]) for label in recurring}
        counted = torch.stack([rows[label] for label in recurring]).any(dim=0)
        weighted = lost[counted] * even_shares(truth[counted]) * counted.sum()
        groups = torch.cat([trial.groups for trial in trials])[counted]
        on_known = Loss.of(weighted, groups)

    earlier = before.recalls if before else {}
    recalls = {old: min(max(earlier[old] - losses[old], 0), 1) for old in known if old in earlier}
    expert = next(each for each in after.experts if each.task.name == task)
    for label, own in rows.items():
        share, measured = _share_of_images(after, expert, label), mean(given[own] == truth[own])
        if share == 1 or label in recalls:
            recalls[label] = share * measured + (1 - share) * recalls.get(label, 0)
    return Estimate(recalls, losses, on_known)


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


def _right_before(before: Domain, after: Domain, trials: Sequence[Trial], truth: Tensor) -> Tensor:
    samples = (trial.sample for trial in trials)
    given = torch.cat([classify(before, each.features, each.images).label for each in samples])
    return after.classes.label_indices(before.labels)[given] == truth


def _share_of_images(domain: Domain, expert: Expert, label: str) -> float:
    """Return the share of a class's images that one of its batches brought."""
    counts = {
        each: int(each.statistics.counts[each.task.classes.index(label)])
        for each in domain.experts
        if label in each.task.classes
    }
    return counts[expert] / sum(counts.values())
