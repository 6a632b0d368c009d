"""Tells whether unlabelled images differ from those that a bank learned, and how.

Each image is compared with the class that it is given, so another mix of classes is no drift. A
difference must be large as well as beyond chance, since no two groups of patients are quite alike.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from torch import Tensor

from expertbank.bank.appearance import TRAITS
from expertbank.bank.bank import Bank
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.profile import NOVEL_ABOVE
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.prediction import predict, rows_by_domain
from expertbank.evaluation.curation.looks import Looks, in_words
from expertbank.intervals import Mean
from expertbank.percentages import percent

FEWEST_IMAGES, FEW_GROUPS = 20, 10
LEAST_TRAIT_OFFSET, STANDARD_ERRORS = 0.6, 3
LEAST_SHIFT, LEAST_CLUSTER_SHIFT = 0.03, 0.02
"""These are shares of the squared distance at which an image lies from the others of its class."""
MOST_UNKNOWN = 0.03
LEAST_CHANGE_OF_MIX = 0.15
CHANCE_MARGIN = 1.3
TAIL = 0.005
EXAMPLES = 10


class DriftSample(NamedTuple):
    """What is kept of N images."""

    names: Sequence[str]
    features: Tensor  # (N, D)
    traits: Tensor  # (N, 3)
    labels: Tensor | None  # (N,): as `predict` gave them, if backbones had a say in that
    groups: Tensor  # (N,): the same number for one patient's or one video's images

    def at(self, rows: Sequence[int]) -> Self:
        names, rows = [self.names[row] for row in rows], list(rows)
        labels = None if self.labels is None else self.labels[rows]
        return type(self)(names, self.features[rows], self.traits[rows], labels, self.groups[rows])


@dataclass(frozen=True)
class Reason:
    kind: str
    """A trait, `features`, `new class` or `unknown`."""
    domain: str | None
    text: str


@dataclass(frozen=True)
class Check:
    """A figure, and the limit that it must pass, in either direction, to count as drift."""

    value: float
    limit: float

    def __bool__(self) -> bool:
        return abs(self.value) > self.limit


@dataclass(frozen=True)
class DomainDrift:
    name: str
    images: int
    groups: int
    """The number of patients, counting each file whose patient is not known as one."""
    traits: dict[str, Check]
    """Each trait's offset, in deviations of the learned images. Release 0.1.0 recorded none."""
    features: Check
    """How far the features have moved together: see `LEAST_SHIFT`."""
    novel: float
    """The share of the images that are novel."""
    most_novel: list[str]
    mix: dict[str, tuple[float, float]]
    """Each class's share of the learned images, and of these."""
    mix_has_changed: bool
    reasons: list[Reason]

    @property
    def remarks(self) -> Iterator[str]:
        """Sentences on what is worth knowing, and is no drift."""
        if self.groups < FEW_GROUPS and not self.reasons:
            yield (
                f"Only a very great change would show in {self.name}, as its images are of few "
                f"patients or videos: {self.groups}."
            )
        if self.mix_has_changed:
            meaning = "The drift may be the cause." if self.reasons else "That alone is no fault."
            yield f"The mix of predicted classes in {self.name} has changed. {meaning}"
        if not self.traits:
            yield (
                f"Brightness, contrast and sharpness were not compared, as a task of {self.name} "
                "was learned before they were recorded."
            )


@dataclass(frozen=True)
class Drift:
    drifted: bool
    reasons: list[Reason]
    images: int
    """The number of images that were examined."""
    unknown: float
    domains: list[DomainDrift]
    """Those that have enough of the images to be checked."""


def assess(bank: Bank, seen: DriftSample) -> Drift:
    given, domains = predict(bank, features=seen.features), []
    for index, rows in rows_by_domain(given.domain):
        # A few images of another kind must not speak for the domain that they lie nearest to.
        known = [row for row in rows if not given.unknown[row]]
        if len(rows := known if 2 * len(known) > len(rows) else rows) >= FEWEST_IMAGES:
            domain = bank.domains[index]
            first, own = bank.label_indices(domain, domain.labels)[0], seen.at(rows)
            own = own if own.labels is None else own._replace(labels=own.labels - first)
            domains.append(_of_domain(domain, own, given.label[rows] - first, given.novelty[rows]))
    unknown, reasons = float(given.unknown.double().mean()), [r for d in domains for r in d.reasons]
    share = Mean.of(given.unknown.numpy(), seen.groups.numpy())
    if len(seen.names) >= FEWEST_IMAGES and share.measure(TAIL).low > MOST_UNKNOWN:
        text = f"{percent(unknown)} of the images are unknown: of another kind, or much changed."
        reasons.insert(0, Reason("unknown", None, text))
    return Drift(bool(reasons), reasons, len(seen.names), unknown, domains)


def _of_domain(domain: Domain, seen: DriftSample, labels: Tensor, novelty: Tensor) -> DomainDrift:
    """`labels` (N,) are the classes that the features alone give, as indices into the domain's."""
    statistics, name, is_novel = _pooled(domain), domain.name, novelty > NOVEL_ABOVE
    traits, words = _traits(domain, seen, labels)
    reasons = [
        Reason(trait, name, f"The images of {name} are {word} than those that were learned.")
        for trait, word in words.items()
    ]

    def shift(rows: Tensor | slice, least: float) -> Check:
        return _shift(statistics, seen.features[rows], labels[rows], seen.groups[rows], least)

    features, by_novelty = shift(slice(None), LEAST_SHIFT), novelty.argsort(descending=True)
    oddest, usual = by_novelty[: len(labels) // 4], by_novelty[len(labels) // 2 :]
    if not reasons and shift(oddest, LEAST_CLUSTER_SHIFT) and not shift(usual, 0):
        nearest = domain.labels[int(labels[oddest].mode().values)]
        text = (
            f"The most novel images of {name} are like each other, and unlike its classes. "
            f"They may be a new class. Most are taken for {nearest}."
        )
        reasons.append(Reason("new class", name, text))
    elif features:
        text = f"The features of the images of {name} have moved away from those that were learned."
        causes = "" if reasons else " Another scanner can do that, and so can a new class."
        reasons.append(Reason("features", name, text + causes))

    learned, groups = statistics.counts / statistics.counts.sum(), len(seen.groups.unique())
    given = labels if seen.labels is None else seen.labels
    now = given.bincount(minlength=len(domain.labels)) / len(labels)
    noise = STANDARD_ERRORS * (learned * (1 - learned) / groups).sqrt()
    return DomainDrift(
        name=name,
        images=len(labels),
        groups=groups,
        traits=traits,
        features=features,
        novel=float(is_novel.double().mean()),
        most_novel=[seen.names[row] for row in by_novelty[:EXAMPLES].tolist() if is_novel[row]],
        mix=dict(zip(domain.labels, zip(learned.tolist(), now.tolist(), strict=True), strict=True)),
        mix_has_changed=bool(((now - learned).abs() > noise.clamp(min=LEAST_CHANGE_OF_MIX)).any()),
        reasons=reasons,
    )


def _traits(
    domain: Domain, seen: DriftSample, labels: Tensor
) -> tuple[dict[str, Check], dict[str, str]]:
    """Return each trait's check, and words for those that fail it."""
    if (looks := Looks.of(domain)) is None:
        return {}, {}
    offsets = looks.offsets(seen.traits, labels).mean(dim=0)
    limit = LEAST_TRAIT_OFFSET + STANDARD_ERRORS * _chance_share(seen.groups) ** 0.5
    checks = {
        trait: Check(each, limit) for trait, each in zip(TRAITS, offsets.tolist(), strict=True)
    }
    return checks, in_words(offsets, limit)


def _shift(
    statistics: ClassStatistics, features: Tensor, labels: Tensor, groups: Tensor, least: float
) -> Check:
    """Divide the squared length of the images' mean offset from their classes by their variance.

    Chance alone adds to that length, both through these images and through the stored means. On
    both sides, one patient's images are taken to be all alike.
    """
    offsets = features - statistics.means[labels]
    mean = offsets.mean(dim=0, keepdim=True)
    spread = float(statistics.squared_lengths(offsets - mean).sum()) / (len(labels) - 1)
    shares = labels.bincount(minlength=len(statistics.counts)) / len(labels)
    images_per_group = statistics.counts.sum() / statistics.groups if statistics.groups else 1
    stored = float((shares.square() / statistics.counts).sum() * images_per_group)
    value = float(statistics.squared_lengths(mean)) / max(spread, 1e-9)
    return Check(value, least + CHANCE_MARGIN * (_chance_share(groups) + stored))


def _chance_share(groups: Tensor) -> float:
    """Return the most that chance adds to a mean's variance, if a group's images are all alike."""
    return float((groups.unique(return_counts=True)[1] / len(groups)).square().sum())


def _pooled(domain: Domain) -> ClassStatistics:
    """Return the statistics of all the domain's images, with one mean for each label."""
    columns = [domain.classes.label_indices(each.classes) for each in domain.committees]
    return ClassStatistics.merge([each.statistics for each in domain.committees], columns)
