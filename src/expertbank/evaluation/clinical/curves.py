"""The points of ROC, precision-recall and calibration curves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expertbank.evaluation.clinical.answers import Answers
from expertbank.intervals import Array, Mean, Measure

GRID = 200  # A curve keeps one point in each square of a grid that has this many a side.
CALIBRATION_BINS = 10

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class ClassCurves:
    name: str
    roc: Points
    """Each point is 1 - specificity, and sensitivity."""
    precision_recall: Points
    """Each point is sensitivity, and the positive predictive value."""


@dataclass(frozen=True)
class CalibrationBin:
    """The images whose confidence lies in one tenth of its range."""

    images: int
    confidence: float
    accuracy: Measure


@dataclass(frozen=True)
class Curves:
    domain: str
    classes: list[ClassCurves]
    """A class has curves if the domain has images of other classes too."""
    calibration: list[CalibrationBin]

    @classmethod
    def of(cls, answers: Answers, domain: str) -> Self:
        own = answers[answers.within(domain)]
        labels = [c for c in own.present if c in own.labels_of(domain) and (own.truth != c).any()]
        learned = own[np.isin(own.truth, own.labels_of(domain))]
        return cls(domain, [_class_curves(own, label) for label in labels], _calibration(learned))


def _class_curves(answers: Answers, label: int) -> ClassCurves:
    from sklearn.metrics import precision_recall_curve, roc_curve  # Only measuring waits for it.

    test = answers.truth == label, answers.probabilities[:, label]
    false_alarms, sensitivity, _ = roc_curve(*test)
    precision, recall, _ = precision_recall_curve(*test)
    roc = _thinned(false_alarms, sensitivity)
    return ClassCurves(answers.labels[label].name, roc, _thinned(recall, precision))


def _thinned(x: Array, y: Array) -> Points:
    points = np.column_stack([x, y])
    is_new = np.diff(np.floor(points * GRID), axis=0, prepend=-1).any(axis=1)
    return [(x, y) for x, y in points[is_new].round(4).tolist()]


def _calibration(answers: Answers) -> list[CalibrationBin]:
    confidence = answers.confidence
    index = np.minimum(np.floor(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
    return [
        CalibrationBin(
            int(mask.sum()),
            float(confidence[mask].mean()),
            Mean.of(answers.is_right, answers.groups, mask).measure(),
        )
        for mask in (index == used for used in np.unique(index))
    ]
