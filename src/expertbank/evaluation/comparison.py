"""What the gate reads: how a new expert compares with those that the bank has already."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.folds import Trial
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.prediction import predict
from expertbank.evaluation.metrics import balanced_kappa, mean
from expertbank.evaluation.recall import Recall

STANDARD_ERRORS = 2


@dataclass(frozen=True)
class NearestClass:
    """A new class, and the nearest old class of another name."""

    label: str
    other: str
    separation: float
    from_namesake: float | None
    """Its separation from the old class of its own name, if there is one."""


@dataclass(frozen=True)
class Swap:
    first: str
    second: str
    gain: float
    """The accuracy that the champion gains on the two classes if their names change places."""


@dataclass(frozen=True)
class Comparison:
    """The facts on which the gate decides. None of them comes from the new task's test split."""

    task: str
    skill: float | None = None
    """Cohen's κ in cross-validation, for even classes: 0 is chance, and 1 is perfect."""
    nearest_classes: list[NearestClass] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)
    respelled: list[tuple[str, str]] = field(default_factory=list)
    """A new label, and an old one that differs from it only in letter case."""
    copies: list[str] = field(default_factory=list)
    """The other tasks that have exactly the same data."""
    dropped: list[str] = field(default_factory=list)
    """The classes that only the replaced expert had."""
    replacement_loss: float = 0.0
    rarest: Recall | None = None
    """The recall of the class that has the fewest patients, videos or images."""
    regression_losses: dict[str, float] = field(default_factory=dict)
    regression_overlaps: list[str] = field(default_factory=list)
    """The old tasks that seem to have been trained on the regression set."""
    region_is_unsearched: bool = False
    """Whether α and β stayed at the paper's values, because their search needs a regression set."""


def compare(
    champion: Bank | None, name: str, trials: Sequence[Trial], *, drawn: bool = False
) -> Comparison:
    """Compare the new expert for the task `name` with the champion's experts.

    The trials come from cross-validation. Once the images are gone, there is one, of the bank that
    the experts make together and of features `drawn` from the new expert's statistics.
    """
    grown = trials[0].bank
    expert = grown.expert(name)
    task = expert.task
    predicted = _predict_within_task(trials, lambda bank: bank.expert(name))
    features, targets = zip(*((t.sample.features, t.sample.targets) for t in trials), strict=True)
    sample = Sample(torch.cat(features), torch.cat(targets))
    skill = None if drawn else balanced_kappa(predicted, sample.targets)
    if champion is None:
        return Comparison(task.name, skill)

    labels = [
        label for other in grown.experts if other is not expert for label in other.task.classes
    ]
    spellings = {label.casefold(): label for label in labels}
    dropped, loss = [], 0.0
    if task.name in champion.tasks:
        old = champion.expert(task.name)
        dropped = sorted(set(old.task.classes) - set(task.classes))
        old_predicted = _predict_within_task(trials, lambda _: old)
        loss = _replacement_loss(old, expert, sample.targets, old_predicted, predicted)
    return Comparison(
        task.name,
        skill,
        _nearest_classes(name, trials, drawn),
        _swaps(champion, expert, sample),
        [
            (new, known)
            for new in task.classes
            if (known := spellings.get(new.casefold(), new)) != new
        ],
        [e.task.name for e in grown.experts if e is not expert and e.task.digest == task.digest],
        dropped,
        loss,
    )


def separation(training: Tensor, validation: Tensor, old: Tensor, noise: Tensor) -> Tensor:
    """Return (training - old) · (validation - old) - noise, for whitened class means.

    This estimates the squared distance between a new class and each old one without bias. The two
    new means are independent, so their own noise cancels. Equal classes give about 0.
    """
    return ((training - old) * (validation - old)).sum(dim=-1) - noise


def _predict_within_task(trials: Sequence[Trial], choose: Callable[[Bank], Expert]) -> Tensor:
    parts = [choose(bank).probabilities(sample.features, sample.images) for bank, sample in trials]
    return torch.cat(parts).argmax(dim=1)


def _nearest_classes(name: str, trials: Sequence[Trial], drawn: bool) -> list[NearestClass]:
    grown, found = trials[0].bank, []
    classes = grown.classes
    own = classes.task_of == grown.tasks.index(name)
    names = [classes.labels[label] for label in classes.label_of[~own].tolist()]
    for target, label in enumerate(grown.expert(name).task.classes):
        apart = _separations(trials, own, target, drawn).tolist()
        pairs = list(zip(apart, names, strict=True))
        if others := [pair for pair in pairs if pair[1] != label]:
            namesake = min((value for value, name in pairs if name == label), default=None)
            found.append(NearestClass(label, min(others)[1], min(others)[0], namesake))
    return found


def _separations(trials: Sequence[Trial], own: Tensor, target: int, drawn: bool) -> Tensor:
    """Return one new class's separation from each old class, averaged over its held-out images."""
    parts = []
    for bank, sample in trials:
        density = bank.density
        training, noise = density.centres[own][target], density.mean_noise[~own]
        held_out = sample.features[sample.targets == target] @ density.whitening
        if drawn:  # Drawn features repeat the training mean, so its noise must be taken off too.
            held_out, noise = training[None], noise + density.mean_noise[own][target]
        if count := len(held_out):
            apart = separation(training, held_out.mean(dim=0), density.centres[~own], noise)
            parts.append(apart.expand(count, -1))
    return torch.cat(parts).mean(dim=0)


def _swaps(champion: Bank, expert: Expert, sample: Sample) -> list[Swap]:
    classes, labels = expert.task.classes, champion.classes.labels
    recurring = [label for label in classes if label in labels]
    if len(recurring) < 2:
        return []
    given = predict(champion, features=sample.features, router="density").label

    def rate(true: str, called: str) -> float:
        answers = given[sample.targets == classes.index(true)]
        return float((answers == labels.index(called)).sum()) / max(len(answers), 1)

    return [
        Swap(a, b, (rate(a, b) + rate(b, a) - rate(a, a) - rate(b, b)) / 2)
        for a, b in combinations(recurring, 2)
    ]


def _replacement_loss(
    old: Expert, new: Expert, targets: Tensor, old_predicted: Tensor, predicted: Tensor
) -> float:
    """Return the accuracy that the new expert loses on the old one's classes, beyond chance.

    The old expert may have trained on these images, so it is credited with no more than it once
    scored in its own validation.
    """
    names = old.task.classes
    as_old = torch.tensor([names.index(c) if c in names else -1 for c in new.task.classes])
    shared = as_old[targets] >= 0
    if shared.sum() < 2:
        return 0.0
    old_right = (old_predicted == as_old[targets])[shared]
    new_right = (predicted == targets)[shared].double()
    error = float((old_right.double() - new_right).std()) / math.sqrt(len(new_right))
    credited = min(mean(old_right), old.calibration.accuracy)
    return credited - mean(new_right) - STANDARD_ERRORS * error
