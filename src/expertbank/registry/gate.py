"""Decides whether a new version becomes the champion."""

from collections.abc import Iterator, Sequence

from expertbank.bank.threshold import Threshold
from expertbank.evaluation.comparison import Comparison, Replacement
from expertbank.evaluation.separation import NearestClass, Separation
from expertbank.percentages import percent
from expertbank.registry.version import Verdict, VerdictKind
from expertbank.settings import Policy

PILOT_GROUPS = 30
HARD_PAIR = 2
"""The hardest real pairs of classes are about this many times `min_separation` apart."""
FEW_STRAYS, MANY_STRAYS = 0.02, 0.2
"""If another domain takes more than these shares of a task's images, it is warned of, and waits."""
MANUAL_APPROVAL = "The policy asks for manual approval."


def decide(comparisons: Sequence[Comparison], policy: Policy) -> Verdict:
    """Return the verdict on a version, from one comparison for each task that it adds."""
    reasons, doubts, warnings = (
        [f"{each.task}: {why}" for each in comparisons for why in rules(each, policy)]
        for rules in (_objections, _doubts, _warnings)
    )
    if reasons:
        return Verdict("refused", reasons + doubts, warnings)
    if policy.manual_approval:
        doubts.append(MANUAL_APPROVAL)
    return Verdict("waiting" if doubts else "passed", doubts, warnings)


def with_lapses(verdict: Verdict, lapsed: Sequence[Threshold]) -> Verdict:
    """Make a version wait if it lacks some of the champion's thresholds."""
    if not lapsed:
        return verdict
    outcome: VerdictKind = "refused" if verdict.outcome == "refused" else "waiting"
    return Verdict(outcome, [*map(lapse, lapsed), *verdict.reasons], verdict.warnings)


def lapse(threshold: Threshold) -> str:
    return (
        f"It changes a domain, and so loses {threshold}. Before you promote "
        "this version, set it again with 'expertbank tune --model challenger'."
    )


def _objections(new: Comparison, policy: Policy) -> Iterator[str]:
    if new.skill is not None and new.skill < policy.min_skill:
        yield f"{_skill(new.skill, policy.min_skill)}: it was not learned. Check its labels."
    for near in new.nearest_classes:
        if _is_misnamed(near, policy):
            yield (
                f"{near.label!r} cannot be told from the bank's {near.other!r} (separation "
                f"{near.separation.value:.1f}). If they are one class, use the bank's name."
            )
    for swap in new.swaps:
        if swap.gain > policy.max_swap_gain:
            yield (
                f"the champion fits {swap.first!r} and {swap.second!r} {100 * swap.gain:.0f} "
                "points better with their names swapped."
            )
    for label, known in new.respelled:
        yield f"{label!r} and the domain's {known!r} differ only in leading zeros."
    if (old := new.replacement) and old.dropped:
        yield f"it drops {', '.join(map(repr, old.dropped))} from the expert that it replaces."
    if old and old.loss > policy.max_replacement_loss:
        yield f"it is at least {100 * old.loss:.0f} points worse than the expert that it replaces."
    yield from _losses(new, policy)


def _losses(new: Comparison, policy: Policy) -> Iterator[str]:
    """Yield an objection for each loss of accuracy that is over the policy's limit.

    New classes always take some images from old ones, so a task without one has a stricter limit.
    """
    is_batch = not new.brings_new_class
    for task, loss in new.regression_losses.items():
        cost = f"it costs {task} {100 * loss.value:.1f} points on the regression set"
        if loss.value > policy.max_regression_loss:
            yield f"{cost}, over the {100 * policy.max_regression_loss:g} allowed."
        elif is_batch and loss.beyond_noise > policy.max_batch_loss:
            yield f"{cost}, although it brings no new class. Check its labels."
    known = new.loss_on_known_classes
    if is_batch and known and known.beyond_noise > policy.max_batch_loss:
        yield (
            f"it brings no new class, and makes the bank {100 * known.value:.1f} points worse on "
            "its own held-out images. Check its labels."
        )


def _doubts(new: Comparison, policy: Policy) -> Iterator[str]:
    if new.shortfall and new.shortfall.beyond_noise > policy.max_regression_loss:
        yield (
            f"its images of known classes are recognised {100 * new.shortfall.value:.0f} points "
            "less often than earlier ones were. If its labels are wrong, it harms the old classes. "
            "Promote this version if its cases are only harder."
        )
    yield from (_strays(name, share) for name, share in new.strays.items() if share > MANY_STRAYS)
    for near in new.nearest_classes:
        apart = near.separation
        if not (near.from_namesake or _is_apart(apart, policy) or _is_misnamed(near, policy)):
            yield (
                f"{near.label!r} is either hard to tell from the bank's {near.other!r}, or the "
                f"same class under another name (separation {apart.low:.1f} to {apart.high:.1f}). "
                "Promote this version if they differ, and otherwise use the bank's name."
            )


def _is_misnamed(near: NearestClass, policy: Policy) -> bool:
    """Tell whether a class is plainly an old one of another name.

    Two old classes may be alike, so one with a known name must also be further from its namesake.
    """
    apart, namesake = near.separation, near.from_namesake
    if _is_apart(apart, policy):
        return False
    if namesake is None:
        return apart.high < HARD_PAIR * policy.min_separation
    return namesake.low > max(apart.high, policy.min_separation)


def _is_apart(separation: Separation, policy: Policy) -> bool:
    least = policy.min_separation
    return separation.value >= least and separation.low > min(least, 0)


def _warnings(new: Comparison, policy: Policy) -> Iterator[str]:
    if new.skill is not None and policy.min_skill <= new.skill < policy.warn_skill:
        yield f"{_skill(new.skill, policy.warn_skill)}: it is hard, or mislabelled."
    if new.only_class is not None:
        yield (
            f"all its images are {new.only_class!r}. If they come from another site or scanner "
            "than the other classes do, the bank may have learned that and not the finding."
        )
    if (rarest := new.rarest) and rarest.groups < PILOT_GROUPS:
        yield (
            f"its figures are rough. {rarest.name!r} was measured on {rarest.groups} patients, "
            f"videos or images, so its sensitivity may be anywhere from "
            f"{percent(rarest.sensitivity.low)} to {percent(rarest.sensitivity.high)}."
        )
    for task, loss in new.estimated_losses.items():
        if loss > policy.max_regression_loss and task not in new.regression_losses:
            yield f"its classes are estimated to cost {task} {100 * loss:.0f} points."
    for domain, share in new.strays.items():
        if FEW_STRAYS < share <= MANY_STRAYS:
            yield _strays(domain, share)
    if new.replacement and (discarded := list(_discarded(new.replacement))):
        yield f"replacing the old expert discards {', and '.join(discarded)}."
    if new.region_is_unsearched:
        yield "α and β are the paper's 0.25 and 0.75. A regression set would have them searched."
    for task in new.regression_overlaps:
        yield f"the regression set seems to hold training images of {task}, which can hide a loss."
    for task in new.copies:
        yield f"it has the very data of the task {task}. If its name was a slip, retire it."
    for task in () if new.copies else new.overlaps:  # A copy in the bank distorts that check.
        yield (
            f"it seems to hold images that {task} has learned, so its figures are too high. If it "
            f"holds all of them, roll back, and learn it as {task} with --replace."
        )


def _discarded(old: Replacement) -> Iterator[str]:
    if old.images:
        yield f"all that it learned from its {old.images:,} images"
    if old.has_backbone:
        yield "its fine-tuned network"
    if old.has_smoother:
        yield "its smoother for video, which 'expertbank adaptify' makes again"


def _strays(domain: str, share: float) -> str:
    return (
        f"{share:.0%} of its images are taken for the domain {domain}, whose own may be taken for "
        "this one. Learn it into that domain, or always pass --domain to predict."
    )


def _skill(skill: float, threshold: float) -> str:
    return (
        f"its chance-corrected accuracy in cross-validation is {skill:.2f} (0 is guessing, and 1 "
        f"is perfect), under {threshold:g}"
    )
