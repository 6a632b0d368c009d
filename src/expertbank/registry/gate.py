"""Decides whether a new version becomes the champion."""

from collections.abc import Iterator, Sequence

from expertbank.evaluation.comparison import Comparison
from expertbank.registry.version import Verdict
from expertbank.settings import Policy

PILOT_GROUPS = 30


def decide(comparisons: Sequence[Comparison], policy: Policy) -> Verdict:
    """Return the verdict on a version, from one comparison for each task that it adds."""
    reasons = [f"{each.task}: {why}" for each in comparisons for why in _objections(each, policy)]
    warnings = [f"{each.task}: {why}" for each in comparisons for why in _warnings(each, policy)]
    if reasons:
        return Verdict("refused", reasons, warnings)
    if policy.manual_approval:
        return Verdict("waiting", ["The policy asks for manual approval."], warnings)
    return Verdict("passed", [], warnings)


def _objections(new: Comparison, policy: Policy) -> Iterator[str]:
    if new.skill is not None and new.skill < policy.min_skill:
        yield f"{_skill(new.skill, policy.min_skill)}: it was not learned. Check its labels."
    for near in new.nearest_classes:
        # Two old classes may be alike, and a second site may well send one of them.
        fits_its_name = (
            near.from_namesake is not None and near.from_namesake < policy.min_separation
        )
        if near.separation < policy.min_separation and not fits_its_name:
            yield (
                f"{near.label!r} cannot be told from the bank's {near.other!r} (separation "
                f"{near.separation:.1f}, under {policy.min_separation:g}). If they are one class, "
                "use the bank's name."
            )
    for swap in new.swaps:
        if swap.gain > policy.max_swap_gain:
            yield (
                f"the champion fits {swap.first!r} and {swap.second!r} {100 * swap.gain:.0f} "
                "points better with their names swapped."
            )
    for label, known in new.respelled:
        yield f"{label!r} and the bank's {known!r} differ only in letter case."
    if new.dropped:
        yield f"it drops {', '.join(map(repr, new.dropped))} from the expert that it replaces."
    if new.replacement_loss > policy.max_replacement_loss:
        points = 100 * new.replacement_loss
        yield f"it is at least {points:.0f} points worse than the expert that it replaces."
    for task, loss in new.regression_losses.items():
        if loss > policy.max_regression_loss:
            yield (
                f"it costs {task} {100 * loss:.1f} points on the regression set, over the "
                f"{100 * policy.max_regression_loss:g} allowed."
            )


def _warnings(new: Comparison, policy: Policy) -> Iterator[str]:
    if new.skill is not None and policy.min_skill <= new.skill < policy.warn_skill:
        yield f"{_skill(new.skill, policy.warn_skill)}: it is hard, or mislabelled."
    if (rarest := new.rarest) and rarest.groups < PILOT_GROUPS:
        yield (
            f"its figures are rough. {rarest.label!r} was measured on {rarest.groups} patients, "
            f"videos or images, so its recall may be anywhere from {rarest.low:.0%} to "
            f"{rarest.high:.0%}."
        )
    if new.region_is_unsearched:
        yield "α and β are the paper's 0.25 and 0.75. A regression set would have them searched."
    for task in new.regression_overlaps:
        yield f"the regression set seems to hold training images of {task}, which can hide a loss."
    for task in new.copies:
        yield f"it has the very data of the task {task}. If its name was a slip, retire it."


def _skill(skill: float, threshold: float) -> str:
    return f"its chance-corrected accuracy in cross-validation is {skill:.2f}, under {threshold:g}"
