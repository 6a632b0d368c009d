"""Compares two sets of answers for the same images, such as two versions give."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from expertbank.evaluation.clinical.answers import Answers
from expertbank.intervals import Array, Mean, Measure


@dataclass(frozen=True)
class Difference:
    before: Measure
    after: Measure
    change: Measure
    """After minus before. Its interval is paired, so it is narrower than the other two suggest."""

    @classmethod
    def of(cls, before: Mean, after: Mean) -> Self:
        return cls(before.measure(), after.measure(), after.minus(before))


@dataclass(frozen=True)
class ClassDifference:
    name: str
    domain: str
    sensitivity: Difference
    specificity: Difference
    auc: Difference


@dataclass(frozen=True)
class Paired:
    """The differences on the images whose classes both sides have learned."""

    images: int
    patients: int
    balanced_accuracy: Difference
    classes: list[ClassDifference]
    flags: list[ClassDifference]
    """For the classes that either side flags. A side without that threshold counts by its label."""
    referred: Difference
    now_right: int
    now_wrong: int

    @classmethod
    def of(cls, before: Answers, after: Answers) -> Self | None:
        """Return None if the two sides share no class that has images."""
        if not (is_shared := comparable(before, after)).any():
            return None
        before, after = before[is_shared], after[is_shared]
        before = replace(before, groups=after.groups)
        balanced = (Mean.balanced(a.is_right, after.groups, after.truth) for a in (before, after))
        # Each side numbers its labels in its own way, so a class's images link the two.
        pairs = [
            (int(np.bincount(before.truth[after.truth == c]).argmax()), c) for c in after.present
        ]
        return cls(
            images=len(after),
            patients=after.patient_count(),
            balanced_accuracy=Difference.of(*balanced),
            classes=[_class_difference(before, after, *pair) for pair in pairs],
            flags=[
                _class_difference(before, after, old, new, by_flag=True)
                for old, new in pairs
                if old in before.can_flag or new in after.can_flag
            ],
            referred=Difference.of(
                *(Mean.of(side.refer, after.groups) for side in (before, after))
            ),
            now_right=int((after.is_right & ~before.is_right).sum()),
            now_wrong=int((before.is_right & ~after.is_right).sum()),
        )


def comparable(before: Answers, after: Answers) -> Array:
    """Return a mask (N,) of the images whose class both sides have learned.

    A class of the same name in another domain is not the same class. But two banks may have given
    one domain different names, and then neither has the other's name.
    """
    old, new = (np.array([label.domain for label in side.labels]) for side in (before, after))
    was, now = old[before.truth], new[after.truth]
    is_same = (was == now) | ~(np.isin(was, new) | np.isin(now, old))
    return np.asarray(is_same & (before.truth >= 0) & (after.truth >= 0))


def _class_difference(
    before: Answers, after: Answers, old_label: int, label: int, *, by_flag: bool = False
) -> ClassDifference:
    old, new = (
        side.test_for(own, by_flag=by_flag and own in side.can_flag)
        for side, own in ((before, old_label), (after, label))
    )
    domain, name = after.labels[label]
    negative = (new.negative | old.negative) & ~new.positive
    old, new = (test._replace(positive=new.positive, negative=negative) for test in (old, new))
    return ClassDifference(
        name,
        domain,
        Difference.of(old.sensitivity(), new.sensitivity()),
        Difference.of(old.specificity(), new.specificity()),
        Difference.of(old.auc(), new.auc()),
    )
