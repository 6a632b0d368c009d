"""Puts clinical figures into sentences and tables, which the terminal and the pages both show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from expertbank.bank.threshold import Threshold
from expertbank.evaluation.clinical.figures import ClassFigures, ClinicalFigures, Count
from expertbank.evaluation.clinical.measurement import Measurement
from expertbank.evaluation.clinical.paired import Difference, Paired
from expertbank.evaluation.clinical.subgroups import Subgroup
from expertbank.intervals import Measure
from expertbank.percentages import digits, fraction, percent, target

NONE = "–"
CLASS_COLUMNS = ["Sensitivity, %", "Specificity, %", "PPV, %", "NPV, %", "AUC"]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """The columns after these hold numbers."""


class Alert(str):
    """A sentence that a page sets in a box, so that nobody misses it."""

    is_alert = True


Block = Table | str


def shown(measure: Measure, write: Callable[[float], str] = digits, unit: str = "") -> str:
    """Return a figure and its interval, as in "84.2 (79.1–88.5)"."""
    if measure.value is None:
        return NONE
    # A bound may be rounded outwards to 0 or 1, although the figure itself may not.
    low, high = measure.low * (measure.low >= 0.001), 1 if measure.high > 0.999 else measure.high
    return f"{write(measure.value)}{unit} ({write(low)}–{write(high)})"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def sample(images: int, patients: int) -> str:
    return counted(images, "image") + f" of {counted(patients, 'patient')}" * bool(patients)


def patient_cell(count: int) -> str:
    return f"{count:,}" if count else NONE


def unnamed(figures: ClinicalFigures) -> str:
    """Return a caveat about the images that have no patient, or nothing if all have one."""
    if not figures.unnamed_images:
        return ""
    which = f" for {figures.unnamed_images:,} of the images" * bool(figures.patients)
    return f"No patient is named{which}. If they share patients, these figures are too certain."


def headline(figures: Measurement) -> Iterator[Block]:
    """Yield the figures of all images, and of their patients."""
    if figures.classes:
        where = ", ".join(each.name for each in figures.domains)
        yield f"Balanced accuracy in {where}: {shown(figures.balanced_accuracy, unit='%')}"
    if len(figures.domains) > 1:
        rows = [
            [d.name, f"{d.images:,}", patient_cell(d.patients), shown(d.balanced_accuracy)]
            for d in figures.domains
        ]
        yield Table("By domain", ["Domain", "Images", "Patients", "Balanced accuracy, %"], rows)
    yield from details(figures)


def details(figures: Measurement, domain: str | None = None) -> Iterator[Block]:
    """Yield the tables of classes, of one domain or of all, and the counts of referred images."""
    has_several = any(each.images > each.patients for each in figures.by_patient)
    for title, classes in (
        ("By image, each class against the other images of its domain", figures.classes),
        (
            "By patient, where one image of a class is enough to have it, or to be given it",
            figures.by_patient * has_several,
        ),
        ("Flags at their tuned thresholds, by image", figures.flags),
        ("Flags, by patient", figures.flags_by_patient * has_several),
    ):
        if own := [each for each in classes if domain in (None, each.domain)]:
            yield class_table(title, own)
    is_pooled = domain is not None and len(figures.domains) > 1
    yield "Over all domains of this set together. " * is_pooled + referrals(figures)


def class_table(title: str, classes: Sequence[ClassFigures]) -> Table:
    has_domains = len({each.domain for each in classes}) > 1
    rows = [[*[each.domain] * has_domains, *_class_cells(each)] for each in classes]
    header = [*["Domain"] * has_domains, "Class", "Images", "Patients", *CLASS_COLUMNS]
    return Table(title, header, rows, 1 + has_domains)


def price_of_flags(figures: ClinicalFigures) -> Table:
    """Set each flag beside the plain label, to show what its sensitivity costs in specificity."""
    by_label, rows = {(each.domain, each.name): each for each in figures.classes}, []
    for flag in figures.flags:
        ways = {"its label": by_label.get((flag.domain, flag.name)), "its flag": flag}
        rows += [[flag.name, way, *_class_cells(each)[1:-1]] for way, each in ways.items() if each]
    header = ["Class", "Found by", "Images", "Patients", *CLASS_COLUMNS[:-1]]
    return Table("On these images, with 95% intervals", header, rows, 2)


def referrals(figures: ClinicalFigures) -> str:
    sentences = [f"Unknown: {_count(figures.unknown)}."]
    if figures.referred.images > figures.unknown.images:
        sentences.append(f"Referred, with those: {_count(figures.referred)}.")
    if figures.referred.images and figures.accuracy_unreferred.value is not None:
        sentences.append(f"Accuracy on the others: {shown(figures.accuracy_unreferred, unit='%')}.")
    return " ".join(sentences)


def confusion(counts: Mapping[str, Mapping[str, int]]) -> Table:
    """Number the columns, so that long names leave the table narrow."""
    labels = list(next(iter(counts.values())))
    numbers = {label: str(number) for number, label in enumerate(labels, start=1)}
    key = ", ".join(f"{number} {label}" for label, number in numbers.items())
    rows = [[label, *(f"{n:,}" for n in row.values())] for label, row in counts.items()]
    return Table(
        f"What each class was called. Columns: {key}", ["True class", *numbers.values()], rows
    )


def subgroups(every: Sequence[Subgroup], *, by_class: bool = True) -> Iterator[Block]:
    for column, members in groupby(every, lambda each: each.column):
        groups = list(members)
        header = [column, "Images", "Patients", "Classes", "Balanced accuracy, %", "Referred, %"]
        rows = [
            [
                *(g.value, f"{g.images:,}", patient_cell(g.patients), str(len(g.classes))),
                *(shown(g.balanced_accuracy), shown(g.referred.share)),
            ]
            for g in groups
        ]
        yield Table(f"By {column}", header, rows)
        yield from gaps(groups)
        if alone := [each.value for each in groups if not each.is_compared]:
            yield f"These share no class with the rest, and cannot be compared: {', '.join(alone)}."
        elif not any(each.worse for each in groups):
            yield f"No subgroup of {column} is clearly worse than the rest."
        for kind, title in (("classes", "Each class"), ("flags", "Flags")) if by_class else ():
            if own := [(g.value, each) for g in groups for each in getattr(g, kind)]:
                table = class_table(f"{title}, by {column}", [each for _, each in own])
                rows = [[value, *row] for (value, _), row in zip(own, table.rows, strict=True)]
                yield Table(table.title, [column, *table.header], rows, table.text_columns + 1)


def gaps(groups: Sequence[Subgroup]) -> Iterator[str]:
    for group in groups:
        for gap in group.worse:
            figure = {
                "balanced_accuracy": "balanced accuracy",
                "sensitivity": f"the sensitivity for {gap.label}",
                "referred": "the share that is referred",
            }[gap.figure]
            yield Alert(
                f"Clearly worse: where {group.column} is {group.value}, {figure} is "
                f"{percent(gap.own)}, against {percent(gap.others)} on the other images."
            )


def differences(title: str, paired: Paired, before: str, after: str) -> Iterator[Block]:
    has_domains = len({each.domain for each in paired.classes}) > 1
    rows = [["All", "Balanced accuracy, %", *_difference_cells(paired.balanced_accuracy)]]
    rows.append(["", "Referred, %", *_difference_cells(paired.referred)])
    for is_flag, classes in ((False, paired.classes), (True, paired.flags)):
        for each in classes:
            name = f"{each.domain}/" * has_domains + each.name + ", flagged" * is_flag
            rows.append([name, "Sensitivity, %", *_difference_cells(each.sensitivity)])
            rows.append(["", "Specificity, %", *_difference_cells(each.specificity)])
            if not is_flag:
                rows.append(["", "AUC", *_difference_cells(each.auc, is_fraction=True)])
    title = f"{title}, on the same {sample(paired.images, paired.patients)}"
    yield Table(title, ["Class", "Figure", before, after, "Difference"], rows, 2)
    yield (
        f"{counted(paired.now_right, 'image')} went from wrong to right, and "
        f"{paired.now_wrong:,} from right to wrong."
    )


def thresholds(every: Sequence[Threshold]) -> Table:
    rows = [
        [
            each.domain,
            f"Flag {each.label} from a probability of {each.value:.4g}"
            if each.label is not None
            else f"Refer under a confidence of {min(each.value, 0.9999):.4g}",
            f"{'Accuracy when not referred' if each.label is None else 'Sensitivity'} of "
            f"{target(each.target)} or more, with {target(each.confidence)} confidence"
            + each.proviso,
        ]
        for each in every
    ]
    return Table("Thresholds", ["Domain", "Rule", "Promise for new patients"], rows, 3)


def change(measure: Measure, *, is_fraction: bool = False) -> str:
    """Return a difference and its interval, as in "+1.2 (-0.4 to +2.9)"."""
    if measure.value is None:
        return NONE
    values = (measure.value, measure.low, measure.high)
    value, low, high = (f"{v:+z.3f}" if is_fraction else f"{100 * v:+z.1f}" for v in values)
    return f"{value} ({low} to {high})"


def _class_cells(each: ClassFigures) -> list[str]:
    rates = map(shown, (each.sensitivity, each.specificity, each.ppv, each.npv))
    counts = f"{each.images:,}", patient_cell(each.patients)
    return [each.name, *counts, *rates, shown(each.auc, fraction)]


def _difference_cells(each: Difference, *, is_fraction: bool = False) -> list[str]:
    sides = (shown(side, fraction if is_fraction else digits) for side in (each.before, each.after))
    return [*sides, change(each.change, is_fraction=is_fraction)]


def _count(count: Count) -> str:
    return f"{counted(count.images, 'image')}, or {shown(count.share, unit='%')}"
