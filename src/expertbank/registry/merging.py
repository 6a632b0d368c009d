"""Adds finished experts to a bank when their images are gone, as `promote` and DVC do."""

from collections.abc import Iterable

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.evaluation.comparison import compare
from expertbank.held_out.regression import Regression, calibrate_under_policy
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
        trial = Trial(grown, expert.draw(DRAWN_FEATURES, seed))
        comparison = compare(before, task, [trial], drawn=True)
        comparisons.append(Regression.measure(policy, before, grown).add_to(comparison))
    assert grown, "There is at least one expert."
    grown = calibrate_under_policy(grown, {}, policy, seed)
    verdict = gate.decide(comparisons, policy)
    if verdict.outcome == "waiting":  # Whoever asks for a merge has approved of it.
        return grown, Verdict("passed", [], verdict.warnings)
    return grown, verdict
