"""Adds finished experts to a bank, when their images and features are long gone."""

from collections.abc import Iterable
from dataclasses import replace

from expertbank.bank.bank import Bank
from expertbank.bank.calibration import routers
from expertbank.evaluation import comparison
from expertbank.held_out.images import Regression
from expertbank.registry import gate
from expertbank.registry.version import Verdict
from expertbank.settings import Policy
from expertbank.steps.learn.calibrate import is_unsearched, routed

DRAWN_FEATURES = 1000


def graft(
    bank: Bank | None, experts: Iterable[tuple[Bank, str]], policy: Policy, seed: int
) -> tuple[Bank, Verdict]:
    """Each expert is a task's name with the bank that holds it. Statistics alone calibrate and
    gate the result, but for any regression set."""
    grown, comparisons = bank, []
    for donor, task in experts:
        expert, before = donor.expert(task), grown
        grown = before.with_experts([expert], donor.trunk) if before else donor.only(task)
        sample = routers.drawn_sample(expert, DRAWN_FEATURES, seed)
        compared = comparison.compare(before, grown, expert, sample, drawn=True)
        losses = Regression.measure(policy.regression_set, before, grown).losses
        unsearched = is_unsearched(grown, policy)
        comparisons.append(
            replace(compared, regression_losses=losses, region_is_unsearched=unsearched)
        )
    assert grown, "There is at least one expert."
    grown = routed(grown, {}, policy, seed)
    return grown, gate.judge(comparisons, replace(policy, manual_approval=False))
