"""Adds finished experts to a bank when their images are gone, as `promote` and DVC do."""

from collections.abc import Iterable
from dataclasses import replace

from expertbank.bank.bank import Bank
from expertbank.evaluation.comparison import compare
from expertbank.held_out.regression import Regression, calibrate_under_policy, region_is_unsearched
from expertbank.registry import gate
from expertbank.registry.version import Verdict
from expertbank.settings import Policy

DRAWN_FEATURES = 1000


def merge_experts(
    bank: Bank | None, experts: Iterable[tuple[Bank, str]], policy: Policy, seed: int
) -> tuple[Bank, Verdict]:
    """Return the merged bank, and the gate's verdict on it.

    Each of `experts` is a bank and the task to take from it. Calibration and the gate use only the
    experts' statistics, and the policy's regression set if it names one.
    """
    grown, comparisons = bank, []
    for source, task in experts:
        expert, before = source.expert(task), grown
        grown = before.with_expert(expert, source.trunk) if before else source.only(task)
        comparison = replace(
            compare(before, grown, expert, expert.draw(DRAWN_FEATURES, seed), drawn=True),
            regression_losses=Regression.measure(policy, before, grown).losses,
            region_is_unsearched=region_is_unsearched(grown, policy),
        )
        comparisons.append(comparison)
    assert grown, "There is at least one expert."
    grown = calibrate_under_policy(grown, {}, policy, seed)
    return grown, gate.judge(comparisons, replace(policy, manual_approval=False))
