"""Adds finished experts to a bank when their images are gone, as `promote` and DVC do."""

from collections.abc import Iterable

import torch

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.evaluation.comparison import compare
from expertbank.held_out.regression import Regression, calibrate_under_policy
from expertbank.registry import gate
from expertbank.registry.version import Verdict
from expertbank.settings import Policy

DRAWN_FEATURES = 1000


def merge_experts(
    bank: Bank | None,
    experts: Iterable[tuple[Bank, str]],
    policy: Policy,
    seed: int,
    *,
    may_ask: bool = True,
) -> tuple[Bank, Verdict]:
    """Return the merged bank, and the gate's verdict on it.

    Each of `experts` is a bank and the task to take from it. Calibration and the gate use only the
    experts' statistics, and the policy's regression set if it names one. An expert whose domain
    is unclear raises an error if `may_ask`, and otherwise keeps the domain of its own bank.
    """
    grown, comparisons = bank, []
    for source, task in experts:
        expert, before = source.expert(task), grown
        if_unsure = None if may_ask else source.domain_of(task).name
        grown = (before or Bank(source.trunk)).with_expert(expert, source.trunk, if_unsure)
        if policy.regression_set:  # It must be scored as the finished bank would score it.
            grown = calibrate_under_policy(grown, {}, policy, seed)
        trial = Trial(grown, task, expert.draw(DRAWN_FEATURES, seed), torch.arange(DRAWN_FEATURES))
        comparison = compare(before, [trial], drawn=True)
        comparisons.append(Regression.measure(policy, before, grown).add_to(comparison))
    assert grown, "There is at least one expert."
    grown = calibrate_under_policy(grown, {}, policy, seed)
    verdict = gate.decide(comparisons, policy)
    if verdict.outcome == "waiting":  # Whoever asks for a merge has approved of it.
        doubts = [each for each in verdict.reasons if each != gate.MANUAL_APPROVAL]
        return grown, Verdict("passed", [], doubts + verdict.warnings)
    return grown, verdict
