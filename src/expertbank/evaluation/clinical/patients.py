"""Figures in which each patient counts once.

A patient has a class if any of their images has it, and is given it if any image is. So healthy
images never outvote a diseased one, and nobody needs to say which class is the healthy one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expertbank.evaluation.clinical.answers import Answers, Test
from expertbank.evaluation.clinical.figures import ClassFigures
from expertbank.intervals import Array


@dataclass(frozen=True)
class PatientResult:
    """One patient's answers. It names the patient, so it never goes to the registry."""

    patient: str
    images: int
    right: int
    labels: list[str]
    nearest: list[str]
    flagged: list[str]
    referred: int


def figures_by_patient(answers: Answers, *, by_flag: bool = False) -> list[ClassFigures]:
    """Return each class's figures over the named patients, or nothing if there are none."""
    named = answers[answers.patients >= 0]
    tests = {
        c: named.test_for(c, by_flag=by_flag) for c in (named.flags if by_flag else named.present)
    }
    return [ClassFigures.of(named, c, _by_patient(tests[c], named.patients)) for c in tests]


def results_by_patient(
    answers: Answers, names: Sequence[str], true_names: Sequence[str]
) -> list[PatientResult]:
    """`names` has each image's patient, and `true_names` its class as the source spells it."""
    order = np.argsort(answers.patients, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(answers.patients[order])) + 1)
    classes, is_right = np.array([label.name for label in answers.labels]), answers.is_right
    results = (
        PatientResult(
            patient=names[rows[0]],
            images=len(rows),
            right=int(is_right[rows].sum()),
            labels=sorted({true_names[row] for row in rows}),
            nearest=sorted(set(classes[answers.nearest[rows]].tolist())),
            flagged=classes[answers.flagged[rows].any(axis=0)].tolist(),
            referred=int(answers.refer[rows].sum()),
        )
        for rows in members
        if answers.patients[rows[0]] >= 0
    )
    return sorted(results, key=lambda each: (each.right / each.images, each.patient))


def _by_patient(test: Test, patients: Array) -> Test:
    members = np.unique(patients, return_inverse=True)[1]

    def highest(values: Array) -> Array:
        found = np.zeros(members.max() + 1, values.dtype)
        np.maximum.at(found, members, values)
        return found

    positive, negative, called, scores, groups = map(highest, test)
    return Test(positive, negative & ~positive, called, scores, groups)
