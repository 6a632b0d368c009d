"""The policy's regression set: images of old tasks that a team is allowed to keep."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import torch

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.routing import calibrate_routing, needs_calibration
from expertbank.bank.calibration.simulation import Observed, observe
from expertbank.bank.domains.domain import Domain
from expertbank.data import attributes
from expertbank.data.source import Source
from expertbank.errors import DataError, ExpertbankError, UsageError
from expertbank.evaluation.clinical.measurement import Measurement
from expertbank.evaluation.clinical.paired import Paired
from expertbank.evaluation.comparison import Comparison
from expertbank.evaluation.estimate import Loss
from expertbank.evaluation.metrics import balanced_mean
from expertbank.held_out.images import HeldOut
from expertbank.scratch import scratch
from expertbank.settings import Policy


@dataclass(frozen=True)
class Regression:
    """What the regression set shows of a change to a bank, or what is lost for want of one."""

    losses: dict[str, Loss] = field(default_factory=dict)
    """The balanced accuracy that each old task loses on single images."""
    after: dict[str, float] = field(default_factory=dict)
    """Each task's balanced accuracy on single images, after the change."""
    overlapping: list[str] = field(default_factory=list)
    """The old tasks that seem to have been trained on the set's images."""
    region_is_unsearched: bool = False
    measurement: Measurement | None = None

    @classmethod
    def measure(cls, policy: Policy, champion: Bank | None, grown: Bank) -> Self:
        if not policy.regression_set or champion is None:
            return cls(region_is_unsearched=_needs_old_images(grown.domains))
        with _opened(policy.regression_set, ("test",), champion) as images:
            before = images.score(champion)
            after, groups = images.score(grown, before), images.groups
            columns = attributes.publishable(images.dataset, images.rows)
        if not before.truth.is_learned.any():
            raise ExpertbankError(
                "The policy's regression set has none of the champion's classes.", anonymous=True
            )
        was_right, is_right = (torch.tensor(e.answers.is_right).double() for e in (before, after))
        losses = {
            task: Loss.balanced((was_right - is_right)[own], before.truth.labels[own], groups[own])
            for task, own in before.truth.rows_by_task(champion).items()
        }
        accuracies = {
            task: balanced_mean(is_right[own], after.truth.labels[own])
            for task, own in after.truth.rows_by_task(grown).items()
        }
        against = Paired.of(before.answers, after.answers)
        figures = Measurement.from_answers(after.answers, columns, against)
        return cls(losses, accuracies, before.overlapping(), measurement=figures)

    def add_to(self, comparison: Comparison) -> Comparison:
        return replace(
            comparison,
            regression_losses=self.losses,
            regression_overlaps=self.overlapping,
            region_is_unsearched=self.region_is_unsearched,
        )


def calibrate_under_policy(
    bank: Bank, observed: Mapping[str, Observed], policy: Policy, seed: int
) -> Bank:
    """Calibrate the routers, with the regression set if the bank's recipe needs old images.

    The set's validation split is used if it gives one.
    """
    if not _needs_old_images(filter(needs_calibration, bank.domains)):
        return calibrate_routing(bank, observed, seed)
    if not policy.regression_set:
        return calibrate_routing(bank, observed, seed, search=False)
    with _opened(policy.regression_set, ("val", "test"), bank) as images:
        old = {trial.task: observe([trial]) for trial in images.trials(bank)}
        return calibrate_routing(bank, old | dict(observed), seed)


def _needs_old_images(domains: Iterable[Domain]) -> bool:
    return any(len(d.committees) > 1 and d.recipe.calibrates_on_old_images for d in domains)


@contextmanager
def _opened(source: str, splits: tuple[str, ...], bank: Bank) -> Iterator[HeldOut]:
    with scratch() as folder:
        try:
            images = HeldOut.read(Source.fetch(source, folder), (), bank, folder, splits)
        except (DataError, UsageError) as error:  # The policy is at fault, and not the new task.
            blame = "The policy's regression set cannot be used."
            raise ExpertbankError(
                f"{blame} {error}", anonymous=f"{blame} {error.anonymous}"
            ) from error
        yield images
