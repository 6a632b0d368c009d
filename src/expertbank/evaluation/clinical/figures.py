"""Balanced accuracy, and each class's sensitivity, specificity, predictive values and AUC."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expertbank.evaluation.clinical.answers import Answers, Test
from expertbank.intervals import Array, Mean, Measure


@dataclass(frozen=True)
class ClassFigures:
    """One class against the rest of its domain. Predictive values hold for this mix of classes."""

    name: str
    domain: str
    images: int
    patients: int
    """The number of named patients among its images."""
    groups: int
    """The number of independent units among them: patients, videos, or else single images."""
    sensitivity: Measure
    specificity: Measure
    ppv: Measure
    npv: Measure
    auc: Measure

    @classmethod
    def of(cls, answers: Answers, label: int, test: Test) -> Self:
        (domain, name), own = answers.labels[label], answers.truth == label
        counts = int(own.sum()), answers.patient_count(own), len(np.unique(answers.groups[own]))
        means = test.sensitivity(), test.specificity(), test.ppv(), test.npv(), test.auc()
        return cls(name, domain, *counts, *(mean.measure() for mean in means))


@dataclass(frozen=True)
class DomainFigures:
    name: str
    images: int
    patients: int
    balanced_accuracy: Measure

    @classmethod
    def of(cls, answers: Answers, domain: str) -> Self:
        own = answers[np.isin(answers.truth, answers.labels_of(domain))]
        return cls(domain, len(own), own.patient_count(), own.balanced_accuracy().measure())


@dataclass(frozen=True)
class Count:
    images: int
    share: Measure

    @classmethod
    def of(cls, mask: Array, groups: Array) -> Self:
        return cls(int(mask.sum()), Mean.of(mask, groups).measure())


@dataclass(frozen=True)
class ClinicalFigures:
    """The figures of some images. An unknown or referred image counts by its nearest class."""

    images: int
    patients: int
    unnamed_images: int
    """The number of images for which the source names no patient."""
    balanced_accuracy: Measure
    """The mean sensitivity of the learned classes that have images."""
    domains: list[DomainFigures]
    classes: list[ClassFigures]
    flags: list[ClassFigures]
    """The figures of `flagged`, and not of `nearest`, for the classes that have a threshold."""
    unknown: Count
    referred: Count
    """These include the unknown images."""
    accuracy_unreferred: Measure
    """The accuracy on the images that are not referred. An unlearned class is wrong in it."""

    @classmethod
    def from_answers(cls, answers: Answers) -> Self:
        groups, domains, flags = answers.groups, answers.domains, answers.flags
        return cls(
            images=len(answers),
            patients=answers.patient_count(),
            unnamed_images=int((answers.patients < 0).sum()),
            balanced_accuracy=answers.balanced_accuracy().measure(),
            domains=[DomainFigures.of(answers, domain) for domain in domains],
            classes=[ClassFigures.of(answers, c, answers.test_for(c)) for c in answers.present],
            flags=[ClassFigures.of(answers, c, answers.test_for(c, by_flag=True)) for c in flags],
            unknown=Count.of(answers.unknown, groups),
            referred=Count.of(answers.refer, groups),
            accuracy_unreferred=Mean.of(answers.is_right, groups, ~answers.refer).measure(),
        )
