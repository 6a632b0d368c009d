"""The command `tune`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from expertbank import records, spelling
from expertbank.bank.bank import Bank
from expertbank.bank.threshold import Threshold
from expertbank.data import attributes
from expertbank.data.source import Source
from expertbank.data.sources.choices import Columns, Layout
from expertbank.errors import DataError, UsageError
from expertbank.evaluation.clinical import tuning
from expertbank.evaluation.clinical.answers import Answers
from expertbank.evaluation.clinical.figures import ClinicalFigures
from expertbank.evaluation.clinical.measurement import MEASUREMENTS, Measurement
from expertbank.evaluation.clinical.tuning import Promise
from expertbank.evaluation.overlap import TUNING_FALSE_ALARM_RATE
from expertbank.held_out.images import HeldOut, Score, answers_of
from expertbank.registry import lock, thresholds
from expertbank.registry.gate import FEW_STRAYS
from expertbank.registry.references import load_model
from expertbank.registry.store import Registry
from expertbank.scratch import scratch
from expertbank.settings import CHAMPION, DEFAULT_BANK, Policy

MOST_NAMED = 20  # A threshold must fit in a tag.
USE_OTHERS = "Tune on labelled images of patients that the bank has not learned from."


@dataclass(frozen=True)
class Tuned(ClinicalFigures):
    """The thresholds that `tune` set, and the figures that they give on its images."""

    verdict: str
    version: int
    reasons: list[str]
    basis: str
    """Which of the source's images were used."""
    thresholds: list[Threshold]
    """All that the version has, with those that were tuned earlier."""


def tune(
    source: Path | str,
    *,
    sensitivity: Mapping[str, float] | None = None,
    accuracy: float | None = None,
    confidence: float = 0.95,
    classes: Sequence[str | int] = (),
    table: str | None = None,
    columns: Columns | None = None,
    images: Path | str | None = None,
    model: str | int = CHAMPION,
    policy: Policy | Path | str | None = None,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> Tuned:
    """Set thresholds from labelled images, and register the bank with them as a new version.

    `sensitivity` maps each class that is to be flagged to its target. `accuracy` is the target for
    the images that are not referred. Each holds on new patients with the given `confidence`.
    """
    sensitivity = sensitivity or {}
    _require_targets(sensitivity, accuracy, confidence)
    if classes and accuracy is not None:
        raise UsageError(
            "Referral applies to every image of a domain, so --accuracy must be tuned on the mix "
            "of classes that you expect. Leave out --classes."
        )
    registry, asked = Registry(bank, home), Policy.asked_for(policy)
    lock.require_usable(registry)
    base = registry.get(model)
    thresholds.require_tunable(base, registry.find())
    with scratch() as folder:
        loaded = load_model(base.number, bank, home, folder).bank
        labels = {name: _labels_named(loaded, name) for name in sensitivity}
        fetched = Source.fetch(str(source), folder, Layout.given(table, columns, images))
        held_out = HeldOut.read(fetched, classes, loaded, folder / "dataset")
        held_out.announce()
        score = _score_new_images(held_out, loaded)

        targets = {_with_images(score.answers, n, labels[n]): sensitivity[n] for n in labels}
        found = _thresholds(score.answers, targets, accuracy, confidence, held_out.digest)
        tuned = loaded.with_thresholds(list(found))
        answers = answers_of(tuned, score.outputs, score.truth, held_out.rows)
        subgroups = attributes.publishable(held_out.dataset, held_out.rows)
        figures = {"tuning": Measurement.from_answers(answers, subgroups)}
        records.write(figures, folder / "evaluation" / MEASUREMENTS)
        version = thresholds.register(registry, base, tuned, folder / "evaluation", asked)
    return Tuned(
        **vars(ClinicalFigures.from_answers(answers)),
        verdict=version.verdict,
        version=version.number,
        reasons=version.reasons,
        basis=held_out.basis,
        thresholds=tuned.thresholds,
    )


def _require_targets(
    sensitivity: Mapping[str, float], accuracy: float | None, confidence: float
) -> None:
    if not sensitivity and accuracy is None:
        raise UsageError("Give a target: --sensitivity CLASS=0.95, --accuracy 0.95, or both.")
    shares = {f"The sensitivity for {name!r}": share for name, share in sensitivity.items()}
    for what, share in (shares | {"The accuracy": accuracy}).items():
        if share is not None and not 0 < share < 1:
            raise UsageError(f"{what} must be over 0 and under 1, such as 0.95, and not {share:g}.")
    if not 0.5 <= confidence < 1:
        raise UsageError(f"The confidence must be from 0.5 to under 1, and not {confidence:g}.")


def _labels_named(bank: Bank, name: str) -> list[int]:
    """Return the labels that a name could mean. It is a class, or DOMAIN/CLASS."""
    wanted = spelling.key(name)
    found = [
        index
        for index, label in enumerate(bank.labels)
        if wanted in map(spelling.key, (label.name, f"{label.domain}/{label.name}"))
    ]
    if not found:
        known = ", ".join(sorted({label.name for label in bank.labels}))
        raise UsageError(f"The bank has no class {name!r}. It has: {known}.")
    return found


def _with_images(answers: Answers, name: str, labels: Sequence[int]) -> int:
    """Return the one of the labels that the source has images of."""
    found = [label for label in labels if label in answers.present]
    if not found:
        raise DataError(f"The images to tune on hold none of the class {name!r}.")
    if len(found) > 1:
        names = " or ".join("/".join(answers.labels[label]) for label in found)
        raise UsageError(f"The source has {name!r} in several domains. Write {names}.")
    return found[0]


def _score_new_images(held_out: HeldOut, bank: Bank) -> Score:
    """A bank is too sure of its training images, so thresholds from them would not hold."""
    if not held_out.recognised and (held_out.rows.given_split == "train").any():
        raise DataError(
            f"The source marks images as training images, and has no test split. {USE_OTHERS} "
            "If the bank never learned these, pass --columns split= or move them out of train/."
        )
    score = held_out.score(bank)
    if tasks := score.overlapping(TUNING_FALSE_ALARM_RATE):
        raise DataError(
            f"Many of these images seem to have been trained on, by {', '.join(tasks)}"
            f": they fit the stored statistics as only training images do. {USE_OTHERS}"
        )
    if not score.answers.present:
        raise DataError("The source has none of the bank's classes.")
    return score


def _thresholds(
    answers: Answers,
    sensitivities: Mapping[int, float],
    accuracy: float | None,
    confidence: float,
    digest: str,
) -> Iterator[Threshold]:
    for label, target in sensitivities.items():
        value = tuning.for_sensitivity(answers, label, Promise(target, confidence))
        yield Threshold(*answers.labels[label], value, target, confidence, digest)
    if accuracy is not None:
        # A few images that stray to another domain's class of the same name do not speak for it.
        for domain in (d for d in answers.domains if answers.within(d).mean() > FEW_STRAYS):
            value = tuning.for_accuracy(answers, domain, Promise(accuracy, confidence))
            absent = sorted(set(answers.labels_of(domain)) - set(answers.present))
            untested = [answers.labels[label].name for label in absent]
            if len(untested) > MOST_NAMED:
                untested[MOST_NAMED:] = [f"{len(untested) - MOST_NAMED} other classes"]
            yield Threshold(domain, None, value, accuracy, confidence, digest, untested)
