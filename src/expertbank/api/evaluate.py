"""The command `evaluate`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from expertbank.data import attributes, grouping
from expertbank.data.source import Source
from expertbank.data.sources.choices import Columns, Layout
from expertbank.errors import DataError
from expertbank.evaluation import scoring
from expertbank.evaluation.clinical.measurement import Measurement
from expertbank.evaluation.clinical.paired import Paired, comparable
from expertbank.evaluation.clinical.patients import results_by_patient
from expertbank.held_out.images import HeldOut, Score
from expertbank.registry.references import Model, load_model
from expertbank.reports import pages
from expertbank.reports.evaluation import ChangedCase, SourceEvaluation
from expertbank.scratch import scratch
from expertbank.settings import CHAMPION, DEFAULT_BANK
from expertbank.spelling import printable

OVERLAP_WARNING = (
    "These images fit the stored statistics of the task {task} as closely as its training images "
    "do. Many were probably trained on, so these figures are too high. Evaluate on the data "
    "exactly as it was learned, or on new images."
)
TUNED_WARNING = (
    "The thresholds were tuned on these very images, so the figures of flags and referrals do not "
    "test their promise. Evaluate on other patients for that."
)
UNKNOWN_WARNING = (
    "Most of these images are unknown, so they are probably of a kind that was never learned. "
    "The figures count them by their nearest class, and mean little."
)
OUTCOMES = ("now wrong", "now right", "still wrong")


def evaluate(
    source: Path | str,
    *,
    classes: Sequence[str | int] = (),
    by: Sequence[str] | str = (),
    against: Path | str | int | None = None,
    report: Path | str | None = None,
    table: str | None = None,
    columns: Columns | None = None,
    images: Path | str | None = None,
    model: Path | str | int = CHAMPION,
    seed: int = 0,
    bank: str = DEFAULT_BANK,
    home: Path | str | None = None,
) -> SourceEvaluation:
    """Score a version on a labelled source, keeping to held-out images where it can tell them.

    `by` names the columns whose values form subgroups. `against` is another version, which is
    scored on the same images. A page with the curves goes to `report`.
    """
    pages.require_name(report)
    with scratch() as folder:
        chosen = load_model(model, bank, home, folder)
        other = None if against is None else load_model(against, bank, home, folder)
        fetched = Source.fetch(str(source), folder, Layout.given(table, columns, images))
        names = [by] if isinstance(by, str) else by
        result = measure(fetched, chosen, folder, seed, classes, names, other)
    version = f"-version-{chosen.version}" if chosen.version else ""
    file = Path(report or pages.usual_file(f"{bank}{version}-on", source))
    return replace(result, report=pages.try_to_write_private(result.page(), file))


def measure(
    source: Source,
    model: Model,
    folder: Path,
    seed: int,
    classes: Sequence[str | int] = (),
    by: Sequence[str] = (),
    other: Model | None = None,
) -> SourceEvaluation:
    """Compute all figures, and write nothing outside the scratch `folder`."""
    held_out = HeldOut.read(source, classes, model.bank, folder / "dataset")
    held_out.announce()
    if other:
        # It may scale images of over 8 bits in another way, and may hold out other images.
        theirs = HeldOut.read(source, classes, other.bank, folder / "other")
        held_out, theirs = held_out.shared_with(theirs)
    rows, dataset = held_out.rows, held_out.dataset
    subgroups = attributes.chosen(dataset, rows, by)

    score = held_out.score(model.bank)
    warnings = [OVERLAP_WARNING.format(task=task) for task in score.overlapping()]
    if any(threshold.digest == held_out.digest for threshold in model.bank.thresholds):
        warnings.append(TUNED_WARNING)
    if score.answers.unknown.mean() > 0.5:
        warnings.append(UNKNOWN_WARNING)
    paired, changed = None, []
    if other:
        before = theirs.score(other.bank, score)
        if (paired := Paired.of(before.answers, score.answers)) is None:
            raise DataError(f"{source.name} has no class that both versions have learned.")
        changed = list(_changed_cases(source, held_out, before, score))
        warnings += [
            f"For the other version: {OVERLAP_WARNING.format(task=task)}"
            for task in before.overlapping()
        ]
    patients = grouping.patient_names(rows).tolist()
    return SourceEvaluation(
        **vars(scoring.score(model.bank, score.outputs, score.truth, seed))
        | vars(Measurement.from_answers(score.answers, subgroups, paired)),
        source=printable(source.name),
        version=model.version,
        basis=held_out.basis,
        left_out=len(dataset.table) - len(dataset.images),
        warnings=warnings,
        is_tuned=any(each.domain in score.answers.domains for each in model.bank.thresholds),
        each_patient=results_by_patient(score.answers, patients, score.truth.names),
        against_version=other.version if other else None,
        changed=sorted(changed, key=lambda c: (OUTCOMES.index(c.outcome), c.path, c.frame or 0)),
    )


def _changed_cases(
    source: Source, held_out: HeldOut, before: Score, after: Score
) -> Iterator[ChangedCase]:
    old, new, base = before.answers, after.answers, printable(source.base)
    was, now = (np.array([label.name for label in a.labels])[a.nearest] for a in (old, new))
    was_right, is_right = old.is_right, new.is_right
    has_changed = (was_right != is_right) | (~is_right & (was != now))
    files, frames = held_out.rows.file.tolist(), held_out.rows.frame.tolist()
    for row in np.flatnonzero(has_changed & comparable(old, new)).tolist():
        yield ChangedCase(
            os.path.join(base, files[row]),
            None if frames[row] < 0 else frames[row],
            after.truth.names[row],
            str(was[row]),
            str(now[row]),
            OUTCOMES[0 if was_right[row] else 1 if is_right[row] else 2],
        )
