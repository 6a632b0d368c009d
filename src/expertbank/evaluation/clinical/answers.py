"""What a bank answered for labelled images. All clinical figures are computed from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from expertbank.intervals import Array, Mean, auc

if TYPE_CHECKING:
    from expertbank.bank.bank import Bank, Label
    from expertbank.bank.prediction import PredictionBatch
    from expertbank.evaluation.truth import Truth


@dataclass(frozen=True, eq=False)
class Answers:
    """The answers that `predict` gives for N single images, beside their true classes."""

    labels: Sequence[Label]
    can_flag: Sequence[int]
    """The labels that have a threshold."""
    truth: Array  # (N,): indices into `labels`, or -1 for a class that was not learned
    nearest: Array  # (N,)
    probabilities: Array  # (N, L)
    flagged: Array  # (N, L)
    unknown: Array  # (N,)
    is_novel: Array  # (N,): these are referred whatever is tuned, and include the unknown
    refer: Array  # (N,)
    groups: Array  # (N,): the same number for images that share a patient, a video or a scene
    patients: Array  # (N,): a number from 0 for each patient, or -1 where none is named

    @classmethod
    def of(
        cls, bank: Bank, batch: PredictionBatch, truth: Truth, groups: Array, patients: Array
    ) -> Self:
        tuned = {threshold.purpose for threshold in bank.thresholds}
        can_flag = [index for index, label in enumerate(bank.labels) if label in tuned]
        return cls(
            labels=bank.labels,
            can_flag=can_flag,
            truth=truth.labels.numpy(),
            nearest=batch.label.numpy(),
            probabilities=batch.probabilities.numpy(),
            flagged=batch.flagged.numpy(),
            unknown=batch.unknown.numpy(),
            is_novel=batch.is_novel.numpy(),
            refer=batch.refer.numpy(),
            groups=groups,
            patients=patients,
        )

    def __getitem__(self, rows: Array) -> Self:
        labels, can_flag, *arrays = vars(self).values()
        return type(self)(labels, can_flag, *(each[rows] for each in arrays))

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def is_right(self) -> Array:
        return np.equal(self.nearest, self.truth)

    @property
    def confidence(self) -> Array:
        return self.probabilities[np.arange(len(self)), self.nearest]

    @property
    def present(self) -> list[int]:
        """The labels that have images."""
        return [label for label in np.unique(self.truth).tolist() if label >= 0]

    @property
    def domains(self) -> list[str]:
        """The domains whose classes have images."""
        return list(dict.fromkeys(self.labels[label].domain for label in self.present))

    @property
    def flags(self) -> list[int]:
        """The labels of those domains that have a threshold."""
        domains = self.domains
        return [label for label in self.can_flag if self.labels[label].domain in domains]

    def labels_of(self, domain: str) -> list[int]:
        return [index for index, label in enumerate(self.labels) if label.domain == domain]

    def within(self, domain: str) -> Array:
        """Return a mask (N,) of the images that are of a domain, or that were taken for it."""
        own = self.labels_of(domain)
        return np.isin(self.truth, own) | np.isin(self.nearest, own)

    def patient_count(self, among: Array | slice = slice(None)) -> int:
        return int((np.unique(self.patients[among]) >= 0).sum())

    def balanced_accuracy(self) -> Mean:
        return Mean.balanced(self.is_right, self.groups, self.truth)

    def test_for(self, label: int, *, by_flag: bool = False) -> Test:
        """Take the answers as a test for one class, against the other images of its domain."""
        positive = self.truth == label
        negative = self.within(self.labels[label].domain) & ~positive
        called = self.flagged[:, label] if by_flag else self.nearest == label
        return Test(positive, negative, called, self.probabilities[:, label], self.groups)


class Test(NamedTuple):
    """A diagnostic test for one class. Each of the N rows is an image or a patient."""

    positive: Array  # (N,): the rows that have the class
    negative: Array  # (N,): the rows that lack it. A row of another domain is neither
    called: Array  # (N,)
    scores: Array  # (N,)
    groups: Array  # (N,)

    def sensitivity(self) -> Mean:
        return Mean.of(self.called, self.groups, self.positive)

    def specificity(self) -> Mean:
        return Mean.of(~self.called, self.groups, self.negative)

    def ppv(self) -> Mean:
        return Mean.of(self.positive, self.groups, self.called & self._mix)

    def npv(self) -> Mean:
        return Mean.of(self.negative, self.groups, ~self.called & self._mix)

    @property
    def _mix(self) -> Array:
        """The rows for predictive values. There are none without both positives and negatives."""
        return np.logical_and(
            self.positive | self.negative, self.positive.any() & self.negative.any()
        )

    def auc(self) -> Mean:
        return auc(self.scores, self.groups, self.positive, self.negative)
