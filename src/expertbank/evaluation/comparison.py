"""What the gate reads: how a new expert compares with those that its domain has already."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import torch
from torch import Tensor

from expertbank import spelling
from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.bank.domains.classification import classify
from expertbank.bank.domains.committee import Committee
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.evaluation.clinical.figures import ClassFigures
from expertbank.evaluation.estimate import Loss
from expertbank.evaluation.mean_noise import STANDARD_ERRORS, standard_error
from expertbank.evaluation.metrics import balanced_kappa, mean
from expertbank.evaluation.overlap import overlap_p_value, overlapping
from expertbank.evaluation.separation import NearestClass, OldClasses


@dataclass(frozen=True)
class Swap:
    first: str
    second: str
    gain: float
    """The accuracy that the champion gains on the two classes if their names change places."""


@dataclass(frozen=True)
class Replacement:
    """What goes with the expert that a new one replaces."""

    images: int
    """The number of images that it learned from, or 0 if the new expert has the same data."""
    has_smoother: bool
    has_backbone: bool
    dropped: list[str]
    """The classes that only it had."""
    loss: float
    """The accuracy that the new expert loses against it, beyond noise."""


@dataclass(frozen=True)
class Comparison:
    """The facts on which the gate decides. None of them comes from the new task's test split."""

    task: str
    skill: float | None = None
    """Cohen's κ in cross-validation, for even classes: 0 is chance, and 1 is perfect."""
    only_class: str | None = None
    brings_new_class: bool = True
    nearest_classes: list[NearestClass] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)
    respelled: list[tuple[str, str]] = field(default_factory=list)
    """A new label, and an old one of its domain that differs from it only in leading zeros."""
    copies: list[str] = field(default_factory=list)
    """The other tasks that have exactly the same data."""
    overlaps: list[str] = field(default_factory=list)
    """The other batches that seem to have learned some of its images."""
    strays: dict[str, float] = field(default_factory=dict)
    """The share of its images that each other domain takes for its own."""
    replacement: Replacement | None = None
    rarest: ClassFigures | None = None
    """The figures of the class that has the fewest patients, videos or images."""
    estimated_losses: dict[str, float] = field(default_factory=dict)
    """The accuracy that each old task of the domain is estimated to lose."""
    loss_on_known_classes: Loss | None = None
    shortfall: Loss | None = None
    """How much less often its images of known classes are recognised than earlier ones were."""
    regression_losses: dict[str, Loss] = field(default_factory=dict)
    regression_overlaps: list[str] = field(default_factory=list)
    """The old tasks that seem to have been trained on the regression set."""
    region_is_unsearched: bool = False
    """Whether α and β stayed at the paper's values, because their search needs a regression set."""


def compare(champion: Bank | None, trials: Sequence[Trial], *, drawn: bool = False) -> Comparison:
    """Compare the trials' new expert with the champion's experts.

    The trials come from cross-validation. Once the images are gone, there is one, of the bank that
    the experts make together and of features `drawn` from the new expert's statistics.
    """
    grown, name, domain = trials[0].bank, trials[0].task, trials[0].domain
    expert, classes = grown.expert(name), grown.expert(name).task.classes
    predicted = _predict_within_task(trials, lambda bank: bank.expert(name))
    columns = zip(*((t.sample.features, t.sample.targets, t.groups) for t in trials), strict=True)
    features, targets, groups = map(torch.cat, columns)
    sample, has_skill = Sample(features, targets), not drawn and len(classes) > 1
    found = Comparison(
        name,
        skill=balanced_kappa(predicted, targets) if has_skill else None,
        only_class=None if len(classes) > 1 else classes[0],
    )
    if champion is None:
        return found

    if name in champion.tasks:
        replacement = _replacement(champion, trials, targets, groups, predicted)
        found = replace(found, replacement=replacement)
    if before := champion.find_domain(domain.name):
        is_known = set(classes) <= set(before.labels)
        found = replace(found, brings_new_class=not is_known, swaps=_swaps(before, classes, sample))
    twins = (e for e in grown.experts if e is not expert and e.task.digest == expert.task.digest)
    found = replace(found, copies=[each.task.name for each in twins], strays=_strays(trials))
    if not (others := [each for each in domain.experts if each is not expert]):
        return found

    old_classes = OldClasses(Committee.form(others, before.committees if before else ()))
    # A class that only the replaced expert had was judged when it first came.
    nearest = [
        near
        for near in old_classes.nearest(expert, sample, groups, drawn=drawn)
        if near.from_namesake or not (before and near.label in before.labels)
    ]
    whitening = old_classes.density.whitening
    batches = [] if drawn else [e for e in others if set(e.task.classes) & set(classes)]
    overlaps = overlapping(
        {e.task.name: _overlap_p_value(e, classes, sample, groups, whitening) for e in batches}
    )
    known = {label for other in others for label in other.task.classes}
    respelled = list(spelling.zero_padded(set(classes) - known, known).items())
    return replace(found, nearest_classes=nearest, overlaps=overlaps, respelled=respelled)


def _as_classes_of(expert: Expert, classes: Sequence[str], targets: Tensor) -> Tensor:
    """Turn indices into `classes` into indices into an expert's, or -1 where it lacks one."""
    names = expert.task.classes
    return torch.tensor([names.index(c) if c in names else -1 for c in classes])[targets]


def _overlap_p_value(
    other: Expert, classes: Sequence[str], sample: Sample, groups: Tensor, whitening: Tensor
) -> float:
    targets = _as_classes_of(other, classes, sample.targets)
    shared = Sample(sample.features, targets)[targets >= 0]
    return overlap_p_value(other.statistics, shared, groups[targets >= 0], whitening)


def _predict_within_task(trials: Sequence[Trial], choose: Callable[[Bank], Expert]) -> Tensor:
    parts = [choose(t.bank).probabilities(t.sample.features, t.sample.images) for t in trials]
    return torch.cat(parts).argmax(dim=1)


def _strays(trials: Sequence[Trial]) -> dict[str, float]:
    chosen = torch.cat([trial.bank.choose_domains(trial.sample.features) for trial in trials])
    names = [domain.name for domain in trials[0].bank.domains]
    shares = {names[index]: mean(chosen == index) for index in chosen.unique().tolist()}
    return {name: share for name, share in shares.items() if name != trials[0].domain.name}


def _swaps(before: Domain, classes: Sequence[str], sample: Sample) -> list[Swap]:
    recurring = [label for label in classes if label in before.labels]
    if len(recurring) < 2:
        return []
    given = classify(before, sample.features, router="density").label

    def rate(true: str, called: str) -> float:
        answers = given[sample.targets == classes.index(true)]
        return float((answers == before.labels.index(called)).sum()) / max(len(answers), 1)

    return [
        Swap(a, b, (rate(a, b) + rate(b, a) - rate(a, a) - rate(b, b)) / 2)
        for a, b in combinations(recurring, 2)
    ]


def _replacement(
    champion: Bank, trials: Sequence[Trial], targets: Tensor, groups: Tensor, predicted: Tensor
) -> Replacement:
    """Compare the two experts on the old one's classes.

    The old expert may have trained on these images, so it is credited with no more than it once
    scored in its own validation. The loss is taken over the images and over the classes, and the
    greater counts, so that a rare class cannot be lost unnoticed.
    """
    name = trials[0].task
    old, new = champion.expert(name), trials[0].bank.expert(name)
    as_old = _as_classes_of(old, new.task.classes, targets)
    shared, loss = as_old >= 0, 0.0
    if shared.any():
        old_right = (_predict_within_task(trials, lambda _: old) == as_old)[shared].double()
        new_right, classes = (predicted == targets)[shared].double(), as_old[shared]
        noise = STANDARD_ERRORS * standard_error(old_right - new_right, groups[shared])
        by_image = min(mean(old_right), old.calibration.accuracy) - mean(new_right) - noise

        recalls, lost = champion.domain_of(name).recalls, torch.zeros_like(new_right)
        for index, label in enumerate(old.task.classes):
            if label in recalls and (own := classes == index).any():
                credit = min(mean(old_right[own]), recalls[label], old.calibration.accuracy)
                lost[own] = credit - new_right[own]
        loss = max(by_image, Loss.balanced(lost, classes, groups[shared]).beyond_noise, 0)
    return Replacement(
        images=0 if old.task.digest == new.task.digest else int(old.statistics.counts.sum()),
        has_smoother=old.smoother is not None,
        has_backbone=bool(old.backbone and not new.backbone),
        dropped=sorted(set(old.task.classes) - set(trials[0].domain.labels)),
        loss=loss,
    )
