"""The figures of each site, scanner or sex, and whether one is clearly worse than the rest."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from expertbank.evaluation.clinical.answers import Answers
from expertbank.evaluation.clinical.figures import ClinicalFigures
from expertbank.intervals import Mean

FALSE_ALARM_RATE = 0.05
"""This rate is divided among a column's subgroups and their three tests, after Bonferroni."""


@dataclass(frozen=True)
class Gap:
    """A figure in which a subgroup is clearly worse than all other images."""

    figure: Literal["balanced_accuracy", "sensitivity", "referred"]
    own: float
    others: float
    label: str | None = None
    """The class, for a sensitivity."""


@dataclass(frozen=True)
class Subgroup(ClinicalFigures):
    column: str
    value: str
    is_compared: bool
    """Whether it shares a class with the other images. If not, its accuracy cannot be compared."""
    worse: list[Gap]


def subgroups(answers: Answers, column: str, values: Sequence[str]) -> Iterator[Subgroup]:
    """Split the images by their `values` (N,) in a column."""
    names, members = sorted(set(values), key=_by_number), np.array(values)
    for name in names:
        own, others = answers[members == name], answers[members != name]
        # Only the classes that both sides have count, so that another mix of classes is no gap.
        shared = sorted({*own.present} & {*others.present})
        worse = list(_gaps(own, others, shared, FALSE_ALARM_RATE / len(names) / 3))
        figures = vars(ClinicalFigures.from_answers(own))
        yield Subgroup(**figures, column=column, value=name, is_compared=bool(shared), worse=worse)


def _by_number(name: str) -> str:
    """Return a key under which site 2 comes before site 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _gaps(own: Answers, others: Answers, shared: Sequence[int], tail: float) -> Iterator[Gap]:
    sides = [side[np.isin(side.truth, shared)] for side in (own, others)]
    ours, theirs = (side.balanced_accuracy() for side in sides)
    if len(shared) > 1 and _is_clearly_below(ours, theirs, tail):
        yield Gap("balanced_accuracy", ours.value, theirs.value)
    for label in shared:
        ours, theirs = (side.test_for(label).sensitivity() for side in sides)
        if _is_clearly_below(ours, theirs, tail / len(shared)):
            yield Gap("sensitivity", ours.value, theirs.value, own.labels[label].name)
    ours, theirs = (Mean.of(side.refer, side.groups) for side in (own, others))
    if _is_clearly_below(theirs, ours, tail):
        yield Gap("referred", ours.value, theirs.value)


def _is_clearly_below(own: Mean, others: Mean, tail: float) -> bool:
    """Tell whether the difference exceeds its margin, which is Newcombe's from the two bounds."""
    margins = own.measure(tail).high - own.value, others.value - others.measure(tail).low
    return others.value - own.value > math.hypot(*margins)
