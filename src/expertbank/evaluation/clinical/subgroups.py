"""The figures of each site, scanner or sex, and whether one is clearly worse than the rest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from expertbank.evaluation.clinical.answers import Answers
from expertbank.evaluation.clinical.figures import ClinicalFigures
from expertbank.evaluation.clinical.intervals import Array, Mean

FALSE_ALARM_RATE = 0.05
"""This is shared among a column's comparisons: half for balanced accuracy, and half for classes."""


@dataclass(frozen=True)
class Gap:
    """A figure in which a subgroup is clearly worse than all other images."""

    label: str | None
    """The class whose sensitivity it is, or None for balanced accuracy."""
    own: float
    others: float


@dataclass(frozen=True)
class Subgroup(ClinicalFigures):
    column: str
    value: str
    worse: list[Gap]


def subgroups(answers: Answers, column: str, values: Sequence[str]) -> list[Subgroup]:
    """Split the images by their `values` (N,) in a column."""
    names, members = np.unique(values, return_inverse=True)
    return [
        Subgroup(
            **vars(ClinicalFigures.from_answers(answers[members == index])),
            column=column,
            value=name,
            worse=list(_gaps(answers, members == index, FALSE_ALARM_RATE / len(names))),
        )
        for index, name in enumerate(names.tolist())
    ]


def _gaps(answers: Answers, is_member: Array, tail: float) -> Iterator[Gap]:
    """Compare on the classes that both sides have, so that another mix of classes is no gap."""
    shared = np.intersect1d(answers.truth[is_member], answers.truth[~is_member])
    is_counted = np.isin(answers.truth, shared := shared[shared >= 0])
    sides = answers[is_counted & is_member], answers[is_counted & ~is_member]
    if len(shared) > 1:
        own, others = (side.balanced_accuracy() for side in sides)
        if _is_clearly_below(own, others, tail / 2):
            yield Gap(None, own.value, others.value)
    for label in shared.tolist():
        own, others = (side.test_for(label).sensitivity() for side in sides)
        if _is_clearly_below(own, others, tail / 2 / len(shared)):
            yield Gap(answers.labels[label].name, own.value, others.value)


def _is_clearly_below(own: Mean, others: Mean, tail: float) -> bool:
    """Tell whether the difference exceeds its margin, which is Newcombe's from the two bounds."""
    margins = own.measure(tail).high - own.value, others.value - others.measure(tail).low
    return others.value - own.value > math.hypot(*margins)
