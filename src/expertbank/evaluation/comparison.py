"""What the gate reads: how a new expert compares with those that the bank has already."""

import math
from dataclasses import dataclass, field
from itertools import combinations

import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.prediction import predict
from expertbank.evaluation.metrics import cohens_kappa, mean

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
    """Cohen's κ on the validation split: 0 is chance, and 1 is perfect."""
    nearest_classes: list[NearestClass] = field(default_factory=list)
    swaps: list[Swap] = field(default_factory=list)
    respelled: list[tuple[str, str]] = field(default_factory=list)
    """A new label, and an old one that differs from it only in letter case."""
    copies: list[str] = field(default_factory=list)
    """The other tasks that have exactly the same data."""
    dropped: list[str] = field(default_factory=list)
    """The classes that only the replaced expert had."""
    replacement_loss: float = 0.0
    regression_losses: dict[str, float] = field(default_factory=dict)
    regression_overlaps: list[str] = field(default_factory=list)
    """The old tasks that seem to have been trained on the regression set."""
    region_is_unsearched: bool = False
    """Whether α and β stayed at the paper's values, because their search needs a regression set."""


def compare(
    champion: Bank | None, grown: Bank, expert: Expert, sample: Sample, *, drawn: bool = False
) -> Comparison:
    """Compare a new expert with the champion's, given the bank that they make together.

    `sample` is the validation split or, once that is gone, features `drawn` from the statistics.
    """
    task = expert.task
    predicted = expert.probabilities(sample.features, sample.images).argmax(dim=1)
    skill = None if drawn else cohens_kappa(predicted, sample.targets)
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
        loss = _replacement_loss(old, expert, sample, predicted)
    return Comparison(
        task.name,
        skill,
        _nearest_classes(grown, expert, sample, drawn),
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


def _nearest_classes(
    grown: Bank, expert: Expert, sample: Sample, drawn: bool
) -> list[NearestClass]:
    density, classes = grown.density, grown.classes
    own = classes.task_of == grown.experts.index(expert)
    names = [classes.labels[label] for label in classes.label_of[~own].tolist()]
    found = []
    for target, label in enumerate(expert.task.classes):
        training = density.centres[own][target]
        validation = sample.features[sample.targets == target].mean(dim=0) @ density.whitening
        noise = density.mean_noise[~own]
        if drawn:  # Drawn features repeat the training mean, so its noise must be taken off too.
            validation, noise = training, noise + density.mean_noise[own][target]
        apart = separation(training, validation, density.centres[~own], noise).tolist()
        pairs = list(zip(apart, names, strict=True))
        if others := [pair for pair in pairs if pair[1] != label]:
            namesake = min((value for value, name in pairs if name == label), default=None)
            found.append(NearestClass(label, min(others)[1], min(others)[0], namesake))
    return found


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


def _replacement_loss(old: Expert, new: Expert, sample: Sample, predicted: Tensor) -> float:
    """Return the accuracy that the new expert loses on the old one's classes, beyond chance.

    The old expert may have trained on these images, so it is credited with no more than it once
    scored on its own validation split.
    """
    names = old.task.classes
    as_old = torch.tensor([names.index(c) if c in names else -1 for c in new.task.classes])
    shared = as_old[sample.targets] >= 0
    if shared.sum() < 2:
        return 0.0
    old_predicted = old.probabilities(sample.features, sample.images).argmax(dim=1)
    old_right = (old_predicted == as_old[sample.targets])[shared]
    new_right = (predicted == sample.targets)[shared].double()
    error = float((old_right.double() - new_right).std()) / math.sqrt(len(new_right))
    credited = min(mean(old_right), old.calibration.accuracy)
    return credited - mean(new_right) - STANDARD_ERRORS * error
