"""Turns a source's other columns into subgroups, such as sites, scanners or bands of age."""

import re
from collections.abc import Sequence

import pandas as pd

from expertbank import spelling
from expertbank.data.dataset import Dataset
from expertbank.data.layouts.columns import plain
from expertbank.errors import UsageError

MISSING, RARE = "(not given)", "(others)"
BLANKS = {"", "na", "n/a", "nan", "null", "#n/a"}
MOST_SUBGROUPS = 50
MOST_NUMBERS, BANDS = 10, 4
"""A column with more different numbers than this is a quantity, and is cut into bands."""
NUMBER = r"^[<>≤≥]?=?\s*(-?\d+\.?\d*(?:e[-+]?\d\d?)?)\s*(?:\+|y|years)?$"
"""Anonymisers write ages such as >89 and 90+, and DICOM writes 045Y."""
CODE = re.compile(r"(id|code|no|nr|number)$")
SEX = re.compile(r"(patient)?(sex|gender)")
SEXES = {"f": "female", "m": "male"}

PUBLISHABLE = re.compile(
    r"(site|hospital|centre|center|institution|scanner|device|manufacturer|vendor|modality"
    r"|(patient)?(sex|gender|age)|ageapprox|view|viewposition|stain)(id|name|model|group)?"
)
FEWEST_PUBLISHED = 10
"""The registry is told only the values that at least this many patients share."""


def chosen(dataset: Dataset, rows: pd.DataFrame, names: Sequence[str]) -> dict[str, list[str]]:
    """Return each row's subgroup in each of the columns that a user named."""
    columns, found = dataset.attributes, {}
    for name in names:
        alike = [each for each in columns.columns if plain(each) == plain(name)]
        matches = [name] if name in alike else alike
        if len(matches) != 1:
            raise UsageError(
                f"--by needs one of the source's other columns, not {name!r}. It has: "
                f"{', '.join(map(repr, columns)) or 'none, as those come from a label table'}."
            )
        values = _subgroups(column := matches[0], columns.loc[rows.index, column])
        if (count := values.nunique()) > MOST_SUBGROUPS:
            raise UsageError(
                f"The column {column!r} has {count:,} different values, and --by takes at most "
                f"{MOST_SUBGROUPS}. Add a column that groups them."
            )
        found[column] = values.tolist()
    return found


def publishable(dataset: Dataset, rows: pd.DataFrame) -> dict[str, list[str]]:
    """Return the subgroups that may go to the registry, where no value may point to a patient."""
    found = {}
    for column in (
        name for name in dataset.attributes.columns if PUBLISHABLE.fullmatch(plain(name))
    ):
        values = _subgroups(column, dataset.attributes.loc[rows.index, column])
        is_common = rows.group.groupby(values).transform("nunique") >= FEWEST_PUBLISHED
        if 1 < (values := values.where(is_common, RARE)).nunique() <= MOST_SUBGROUPS:
            found[column] = values.tolist()
    return found


def _subgroups(column: str, cells: pd.Series[str]) -> pd.Series[str]:
    cells = cells.map(spelling.tidy)
    given = cells[~cells.map(spelling.key).isin(BLANKS)]
    texts = given.map(spelling.key).astype(str).str.replace(",", ".")
    numbers = pd.to_numeric(texts.str.extract(NUMBER, expand=False)).dropna()
    is_quantity = numbers.nunique() > MOST_NUMBERS and len(numbers) > len(given) / 2
    if SEX.fullmatch(plain(column)):
        given = _spelled_out(given)
    given = given.map(spelling.commonest(given.tolist()))
    if is_quantity and not CODE.search(plain(column)) and not _names_places(column):
        given.update(_bands(numbers))
    return given.reindex(cells.index, fill_value=MISSING)


def _spelled_out(sexes: pd.Series[str]) -> pd.Series[str]:
    """Join F to female and M to male, where a table has both forms."""
    written = {spelling.key(cell): cell for cell in sorted(set(sexes))}
    words = {letter: written[word] for letter, word in SEXES.items() if word in written}
    return sexes.map(lambda cell: words.get(spelling.key(cell), cell))


def _bands(numbers: pd.Series[float]) -> pd.Series[str]:
    """The outer bands are open, as the highest age, say, might point to one patient."""
    bands = numbers.groupby(pd.qcut(numbers, BANDS, labels=False, duplicates="drop"))
    low, high = bands.transform("min"), bands.transform("max")
    start, end = low.map("{:g}".format), high.map("{:g}".format)
    names = (start + " to " + end).mask(low == numbers.min(), end + " or less")
    return names.mask(high == numbers.max(), start + " or more")


def _names_places(column: str) -> bool:
    """Tell whether numbers in this column are the names of sites or scanners."""
    return bool(PUBLISHABLE.fullmatch(plain(column))) and "age" not in plain(column)
