"""The policy's regression set: images of old tasks that a team is allowed to keep."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.bank.calibration.routing import Observed, calibrate_routing, observe
from expertbank.data.sources.listing import Selection
from expertbank.errors import DataError, ExpertbankError, UsageError
from expertbank.evaluation.comparison import Comparison
from expertbank.held_out.images import HeldOut
from expertbank.scratch import scratch
from expertbank.settings import Policy


@dataclass(frozen=True)
class Regression:
    """What the regression set shows of a change to a bank, or what is lost for want of one."""

    before: dict[str, float] = field(default_factory=dict)
    """Each task's accuracy on single images, before the change."""
    after: dict[str, float] = field(default_factory=dict)
    overlapping: list[str] = field(default_factory=list)
    """The old tasks that seem to have been trained on the set's images."""
    region_is_unsearched: bool = False

    @classmethod
    def measure(cls, policy: Policy, champion: Bank | None, grown: Bank) -> Self:
        if not policy.regression_set or champion is None:
            return cls(region_is_unsearched=_needs_old_images(grown))
        with _opened(policy.regression_set, ("test",), champion) as images:
            (before, overlapping), (after, _) = (images.score(bank) for bank in (champion, grown))
        if not before.accuracies:
            raise ExpertbankError(
                "The policy's regression set has none of the champion's classes.", anonymous=True
            )
        return cls(before.of().by_task, after.of().by_task if after.accuracies else {}, overlapping)

    @property
    def losses(self) -> dict[str, float]:
        return {task: was - self.after.get(task, 0) for task, was in self.before.items()}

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
    if not _needs_old_images(bank):
        return calibrate_routing(bank, observed, seed)
    if not policy.regression_set:
        return calibrate_routing(bank, observed, seed, search=False)
    with _opened(policy.regression_set, ("val", "test"), bank) as images:
        old = {task: observe([Trial(bank, each)]) for task, each in images.samples(bank).items()}
        return calibrate_routing(bank, old | dict(observed), seed)


def _needs_old_images(bank: Bank) -> bool:
    return len(bank.experts) > 1 and any(each.calibrates_on_old_images for each in bank.recipes)


@contextmanager
def _opened(source: str, splits: tuple[str, ...], bank: Bank) -> Iterator[HeldOut]:
    with scratch() as folder:
        try:
            images = HeldOut.ingest(source, Selection(splits=splits), bank, folder)
        except (DataError, UsageError) as error:  # The policy is at fault, and not the new task.
            blame = "The policy's regression set cannot be used."
            raise ExpertbankError(
                f"{blame} {error}", anonymous=f"{blame} {error.anonymous}"
            ) from error
        yield images
