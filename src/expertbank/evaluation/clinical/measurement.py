"""All clinical figures of one version on one set of images. It names no file and no patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from expertbank.evaluation.clinical.answers import Answers
from expertbank.evaluation.clinical.curves import Curves
from expertbank.evaluation.clinical.figures import ClassFigures, ClinicalFigures
from expertbank.evaluation.clinical.paired import Paired
from expertbank.evaluation.clinical.patients import figures_by_patient
from expertbank.evaluation.clinical.subgroups import Subgroup, subgroups

MEASUREMENTS = "figures.json"
"""In a run's artifacts, this maps each of the `BASES` that the run used to its measurement."""
BASES = {
    "val": "cross-validation",
    "test": "test split",
    "regression": "regression set",
    "tuning": "tuning set",
}


@dataclass(frozen=True)
class Measurement(ClinicalFigures):
    by_patient: list[ClassFigures]
    flags_by_patient: list[ClassFigures]
    curves: list[Curves]
    subgroups: list[Subgroup]
    against: Paired | None
    """Another version's answers for the same images, as the side before."""
    robustness: Paired | None
    """The images as they are, and then as another scanner might have given them."""

    @classmethod
    def from_answers(
        cls,
        answers: Answers,
        columns: Mapping[str, Sequence[str]] = {},
        against: Paired | None = None,
        robustness: Paired | None = None,
    ) -> Self:
        """`columns` has each image's value in the columns by which subgroups are formed."""
        return cls(
            **vars(ClinicalFigures.from_answers(answers)),
            by_patient=figures_by_patient(answers),
            flags_by_patient=figures_by_patient(answers, by_flag=True),
            curves=[Curves.of(answers, domain) for domain in answers.domains],
            subgroups=[
                each for name in columns for each in subgroups(answers, name, columns[name])
            ],
            against=against,
            robustness=robustness,
        )
