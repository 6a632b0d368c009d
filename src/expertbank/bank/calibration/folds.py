"""Cross-validation's folds, which show how an expert does on patients that it has not seen.

The expert itself learns from all images, so each fold has a stand-in that learned from the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert, Sample


@dataclass(frozen=True, eq=False)
class Fold:
    """Some patients' images and views, with an expert that was trained without them."""

    expert: Expert
    sample: Sample
    groups: Tensor  # (N,)
    is_view: Tensor  # (N,)
    is_validation: Tensor  # (N,): whether the image is of the validation split

    def stand_in(self, expert: Expert) -> Expert:
        """Return `expert`, with this fold's network and statistics in place of its own."""
        return expert.with_parts_of(self.expert)

    def unseen_by(self, expert: Expert) -> Tensor:
        """Return a mask (N,) of the images, without views, that no part of the stand-in has seen.

        All folds share the one backbone, which learned from the whole training split.
        """
        return ~self.is_view & self.is_validation if expert.backbone else ~self.is_view


class Trial(NamedTuple):
    """A bank, and images of one of its tasks that it has not learned from."""

    bank: Bank
    task: str
    sample: Sample
    groups: Tensor  # (N,): the same for one patient's or one video's images

    @property
    def domain(self) -> Domain:
        return self.bank.domain_of(self.task)

    def calibrated_as(self, domain: Domain) -> Self:
        """Give the stand-in's domain the calibration that the real one has got since."""
        calibrated = replace(self.domain, calibration=domain.calibration)
        return self._replace(bank=self.bank.with_domain(calibrated))

    @property
    def labels(self) -> Tensor:
        """Each image's true class (N,), as an index into the domain's labels."""
        classes = self.bank.expert(self.task).task.classes
        return self.domain.classes.label_indices(classes)[self.sample.targets]


def trials_of(bank: Bank, task: str, folds: Sequence[Fold]) -> list[Trial]:
    """Return a trial for each fold, in which the fold's stand-in takes the place of the expert."""
    expert = bank.expert(task)
    return [
        Trial(
            bank.with_stand_in(fold.stand_in(expert)),
            task,
            fold.sample[unseen],
            fold.groups[unseen],
        )
        for fold in folds
        if (unseen := fold.unseen_by(expert)).any()
    ]
