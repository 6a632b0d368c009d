"""Says in a few sentences how a source was read. They name no file and no patient."""

from collections.abc import Iterator, Mapping

from expertbank.data.dataset import Dataset
from expertbank.data.findings import LEFT_OUT

MAY_RUN_HIGH = (
    "so one patient's images may lie in several splits, and figures may run high. "
    "A table's patient column, or a folder for each patient, prevents that."
)


def lines(dataset: Dataset, known: Mapping[str, str]) -> list[str]:
    """`known` has the domain's spelling of each class."""
    account, table = dataset.origin.account, dataset.table
    left_out = table.left_out[(table.left_out != "") & (table.fault == "")].value_counts()
    return [
        *account.notes,
        *respelled(known),
        *_groups(dataset),
        *account.passed_over_notes(),
        *(f"{LEFT_OUT}, as each {reason}: {count:,}." for reason, count in left_out.items()),
    ]


def respelled(known: Mapping[str, str]) -> list[str]:
    return [f"The label {a!r} is read as the domain's {b!r}." for a, b in known.items() if a != b]


def _groups(dataset: Dataset) -> Iterator[str]:
    if (images := dataset.images).empty:
        return
    is_named, is_frame = (images.patient != "") | (images.case != ""), images.frame >= 0
    is_linked = images.groupby("group").source_group.transform("nunique") > 1
    kinds = {
        "patients or cases": dataset.patients,
        "videos or stacks": images.file[is_frame].nunique(),
        "sets of near-duplicates": images.group[is_linked].nunique(),
    }
    found = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items() if count)
    kept = f", keeping together {found}" if found else ""
    made = ", ".join(dataset.made_splits) or "none"
    yield f"Splits that were made: {made}. Groups: {images.group.nunique():,}{kept}."
    if "test" not in set(images.split):
        yield "There is no test split, so all figures come from cross-validation."
    if not is_named.any():
        yield f"No patient is named, {MAY_RUN_HIGH}"
    elif not is_named.all():
        yield f"No patient is named for {(~is_named).sum():,} of the images, {MAY_RUN_HIGH}"
