"""Decides whether a new version becomes the champion."""

from dataclasses import dataclass, field
from typing import Literal

from expertbank.settings import Policy


@dataclass(frozen=True)
class Measurements:
    """What the rules read. None of it comes from the test split."""

    skill: float
    """Cohen's κ of the new expert on its validation split: 0 is chance, and 1 is perfect."""


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["promoted", "refused"]
    reasons: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def judge(measured: Measurements, policy: Policy) -> Verdict:
    reasons, warnings = [], []
    skill = f"Chance-corrected validation accuracy is {measured.skill:.2f}"
    if measured.skill < policy.min_skill:
        reasons.append(
            f"{skill}, under {policy.min_skill}: the task was not learned. Check its labels."
        )
    elif measured.skill < policy.warn_skill:
        warnings.append(
            f"{skill}, under {policy.warn_skill}: the task is hard, or its labels are noisy."
        )
    return Verdict("refused" if reasons else "promoted", reasons, warnings)
