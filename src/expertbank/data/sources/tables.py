"""Label tables, as people type them and spreadsheets save them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from expertbank.data import limits
from expertbank.data.decoding import media
from expertbank.data.decoding.frames import Frame
from expertbank.data.sources import folders
from expertbank.data.sources.listing import SPLIT_NAMES, Annotation, Interval, Item, tidy
from expertbank.errors import DataError

SUFFIXES = (".csv", ".tsv")
DELIMITERS = ",;\t"
HEADER_SEARCH_LENGTH = 50_000
COLUMNS = {
    "path": ("filename", "file", "image", "filepath", "imagepath"),
    "label": ("class", "diagnosis"),
    "patient": ("patientid",),
    "split": (),
    "firstframe": (),
    "lastframe": (),
    "starts": (),
    "ends": (),
}
"""Each column and its other names, without case, spaces or punctuation."""


def items(table: Path) -> list[Item]:
    """Return one item for each file, with every row that names it."""
    root = table.parent.resolve()
    by_file = defaultdict(list)
    for name, annotation in read(table):
        by_file[name].append(annotation)
    return [
        Item(name, annotations, partial(_frames, root, name))
        for name, annotations in by_file.items()
    ]


def read(table: Path) -> Iterator[tuple[str, Annotation]]:
    """Yield each row's path and annotation. Rows are numbered as a spreadsheet numbers them."""
    text = _text(table)
    delimiter, header_row = _find_header(text, table)
    rows = islice(_rows(text, delimiter), header_row - 1, None)
    row = header_row
    try:
        _, header = next(rows)
        columns = _columns(header, table)
        for row, cells in rows:
            if not any(cell.strip() for cell in cells) or cells == header:
                continue
            values = {key: cells[at].strip() for key, at in columns.items() if at < len(cells)}
            name = values.get("path", "").replace("\\", "/")
            yield (
                os.path.normpath(name) if name else "",
                _annotation(row, values, _misshapen(cells, header, columns, delimiter)),
            )
    except csv.Error as error:
        raise DataError(
            f"{table.name}, row {row + 1}: {error}. Is a closing quote missing?", anonymous=True
        ) from error


def _text(table: Path) -> str:
    if table.stat().st_size > limits.TABLE_BYTES:
        raise DataError(
            f"{table.name} is over the limit of {limits.TABLE_BYTES:,} bytes.", anonymous=True
        )
    advice = "Save it as 'CSV UTF-8' and try again."
    try:
        text = table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{table.name} is not UTF-8 text. {advice}", anonymous=True) from error
    if "\0" in text:
        raise DataError(
            f"{table.name} is not UTF-8 text: it holds zero bytes. {advice}", anonymous=True
        )
    if text.count("\n") > limits.TABLE_ROWS + 1:
        raise DataError(
            f"{table.name} is over the limit of {limits.TABLE_ROWS:,} rows.", anonymous=True
        )
    return text


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    return enumerate(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1)


def _find_header(text: str, table: Path) -> tuple[str, int]:
    """Return the delimiter and the row with which a path and a label column appear."""
    for delimiter in DELIMITERS:
        for row, cells in _rows(text[:HEADER_SEARCH_LENGTH], delimiter):
            names = set(map(_plain, cells))
            if all(names & {column, *COLUMNS[column]} for column in ("path", "label")):
                return delimiter, row
    raise DataError(
        f"{table.name} has no header with the columns 'path' (or filename, file, image) and "
        "'label' (or class, diagnosis), separated by commas, semicolons or tabs.",
        anonymous=True,
    )


def _columns(header: list[str], table: Path) -> dict[str, int]:
    names = [_plain(cell) for cell in header]
    columns = {}
    for column, aliases in COLUMNS.items():
        wanted = (column,) if column in names else aliases
        found = [at for at, name in enumerate(names) if name in wanted]
        if len(found) > 1:
            first, second = (header[at].strip() for at in found[:2])
            raise DataError(
                f"{table.name} has the columns {first!r} and {second!r}, and either could be the "
                f"{column}. Rename or remove one.",
                anonymous=True,
            )
        if found:
            columns[column] = found[0]
    if not columns.keys() & {"firstframe", "starts"} and {"startframe", "endframe"} & set(names):
        raise DataError(
            f"{table.name} has a start or end frame. Call them first_frame and last_frame, which "
            "count from 0 and include both ends.",
            anonymous=True,
        )
    for pair in (("first_frame", "last_frame"), ("start_s", "end_s")):
        if sum(_plain(name) in columns for name in pair) == 1:
            raise DataError(
                f"{table.name} has only one of the columns {' and '.join(pair)}.", anonymous=True
            )
    return columns


def _misshapen(cells: list[str], header: list[str], columns: dict[str, int], delimiter: str) -> str:
    """Return what is wrong with a row's shape, or an empty text.

    A note may span lines. So does a cell that a stray quote opens, but its lines look like rows.
    """
    if any(cell.strip() for cell in cells[len(header) :]):
        return "has more cells than the header: put quotes around the cell's text"
    needed = max(columns["path"], columns["label"])
    for at, cell in enumerate(cells):
        for line in cell.strip().split("\n")[1:]:
            parts = line.split(delimiter)
            names_a_file = len(parts) > needed and media.has_image_suffix(
                parts[columns["path"]].strip()
            )
            if at in columns.values() or names_a_file or len(parts) >= len(header):
                return "has a cell that runs on into the next rows: is a closing quote missing?"
    return ""


def _annotation(row: int, values: dict[str, str], fault: str) -> Annotation:
    label, patient = tidy(values.get("label", "")), tidy(values.get("patient", ""))
    try:
        if fault:
            raise ValueError(fault)
        split = values.get("split", "")
        if split and split.casefold() not in SPLIT_NAMES:
            raise ValueError(f"has the split {split!r}, which is none of train, val and test")
        return Annotation(
            row, label, SPLIT_NAMES.get(split.casefold(), ""), patient, _interval(values)
        )
    except ValueError as error:
        return Annotation(row, label, patient=patient, fault=str(error))


def _interval(values: dict[str, str]) -> Interval:
    first, last = values.get("firstframe"), values.get("lastframe")
    start, end = values.get("starts"), values.get("ends")
    if first or last:
        interval = Interval(_frame(first or "0"), _frame(last) if last else math.inf)
    elif start or end:
        interval = Interval(_seconds(start or "0"), _seconds(end) if end else math.inf, True)
    else:
        return Interval()
    if interval.start > interval.end:
        raise ValueError("has an interval that ends before it starts")
    return interval


def _frame(text: str) -> int:
    """Parse a frame's number. `1.000` is refused, as it could mean one or a thousand."""
    if not (match := re.fullmatch(r"(\d+)([.,]0{1,2})?", text)):
        raise ValueError(f"has the frame {text!r}: write a whole number, without separators")
    return int(match[1])


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?", text):
        raise ValueError(f"has the time {text!r}: write a number of seconds, such as 75.5")
    return float(text.replace(",", "."))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _frames(root: Path, name: str) -> Iterator[Frame]:
    if not name:
        return folders.refuse("has no path")
    # A table and a disk may compose the same accented letter in different ways.
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    found = next((path for each in spellings if os.path.lexists(path := root / each)), root / name)
    real = Path(os.path.realpath(found))
    return media.read_file(real) if real.is_relative_to(root) else folders.refuse(folders.OUTSIDE)
