"""Turns each row of a label table into an annotation. A doubtful row is a fault, not a guess."""

import json
import math
import re
from collections.abc import Iterator

from expertbank.data.decoding import formats
from expertbank.data.layouts import words
from expertbank.data.layouts.columns import FLAGS, ColumnRoles, mark, plain
from expertbank.data.layouts.listing import Annotation, Interval
from expertbank.data.layouts.sheets import Cells
from expertbank.spelling import key, tidy

SEVERAL, NO_SURE_CLASS = "|", "no 1, or another value than 0 and 1"
NOT_ONE_LABEL = "and an image needs exactly one label. --classes A,B leaves such rows out"
INTERVAL_COLUMNS = {"firstframe", "lastframe", "starts", "ends", "startframe", "endframe"}
ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d+E\+\d\d")


def annotations(columns: ColumnRoles, split: str = "") -> Iterator[tuple[str, Annotation]]:
    """Yield each row's path and annotation. `split` is that of the rows that give none."""
    places, others = columns.places, columns.others
    labels = [_label(cells, columns) for _, cells in columns.sheet.rows]
    known, header = set(labels), columns.sheet.header
    lists_labels = bool(columns.one_hot) or plain(header[places.get("label", 0)]).endswith("labels")
    for (row, cells), label in zip(columns.sheet.rows, labels, strict=True):
        values = {role: cells[at] for role, at in places.items()}
        patient, case = tidy(values.get("patient", "")), tidy(values.get("case", ""))
        try:
            _require_shape(cells, columns)
            _require_whole_id(patient)
            _require_one_label(label, known, lists_labels=lists_labels)
            kept = json.dumps({name: cells[at] for name, at in others.items()}) if others else ""
            given = _split(values.get("split", ""), columns) or split
            annotation = Annotation(row, label, given, patient, _interval(values), "", case, kept)
        except ValueError as error:
            annotation = Annotation(row, label, patient=patient, fault=str(error))
        yield values["path"].replace("\\", "/"), annotation


def unlabelled(columns: ColumnRoles) -> Iterator[tuple[str, Annotation]]:
    """Yield each row's path, with all its cells as they are, and any label of the whole file."""
    header, places = columns.sheet.header, columns.places
    bounds = [at for at, name in enumerate(header) if plain(name) in INTERVAL_COLUMNS]
    for row, cells in columns.sheet.rows:
        patient, case = (tidy(cells[places[r]]) if r in places else "" for r in ("patient", "case"))
        kept = json.dumps({name: cell for name, cell in zip(header, cells, strict=False) if name})
        label = "" if any(cells[at] for at in bounds) else _label(cells, columns)
        annotation = Annotation(row, label, "", patient, case=case, attributes=kept)
        yield cells[places["path"]].replace("\\", "/"), annotation


def _label(cells: Cells, columns: ColumnRoles) -> str:
    if not columns.one_hot:
        return tidy(cells[columns.places["label"]]) if "label" in columns.places else ""
    marks = {tidy(columns.sheet.header[at]): mark(cells[at]) for at in columns.one_hot}
    classes = [name for name in marks if marks[name]]
    return SEVERAL.join(classes) if classes and None not in marks.values() else NO_SURE_CLASS


def _require_one_label(label: str, known: set[str], *, lists_labels: bool) -> None:
    """A bar, a comma or a semicolon joins several labels where those are labels by themselves."""
    parts = set(re.split(r"\s*[|,;]\s*", label))
    is_list = SEVERAL in label and (lists_labels or bool(parts & known))
    if (
        is_list
        or (len(parts) > 1 and parts <= known and key(label) not in parts)
        or label.startswith('{"choices"')
    ):
        raise ValueError(f"has {label!r}, {NOT_ONE_LABEL}")
    if label == NO_SURE_CLASS:
        raise ValueError(f"has {label}, {NOT_ONE_LABEL}")


def _require_whole_id(patient: str) -> None:
    if ROUNDED_BY_EXCEL.fullmatch(patient):
        raise ValueError("has a patient id that a spreadsheet has rounded: format it as text")


def _require_shape(cells: Cells, columns: ColumnRoles) -> None:
    """Refuse a row with extra cells, or one whose unclosed quote has swallowed later rows."""
    width, path = len(columns.sheet.header), columns.places["path"]
    if any(cells[width:]):
        raise ValueError("has more cells than the header: put quotes around the cell's text")
    if not columns.sheet.delimiter:
        return  # Only a text has quotes.
    needed = max(path, columns.places.get("label", 0))
    for at, cell in enumerate(cells):
        for line in cell.split("\n")[1:]:
            parts = line.split(columns.sheet.delimiter)
            names_a_file = len(parts) > needed and formats.has_image_suffix(parts[path].strip())
            if at in columns.places.values() or names_a_file or len(parts) >= width:
                raise ValueError(
                    "has a cell that runs on into the next rows: is a closing quote missing?"
                )


def _split(text: str, columns: ColumnRoles) -> str:
    if not text:
        return ""
    flagged = FLAGS.get(plain(columns.sheet.header[columns.places["split"]]))
    if flagged and (is_set := mark(text)) is not None:
        return flagged[is_set]
    if split := words.split_mentioned(text):
        return split
    raise ValueError(
        f"has the split {text!r}, which is none of train, val and test. If that column holds "
        "something else, pass --columns split="
    )


def _interval(values: dict[str, str]) -> Interval:
    first, last = values.get("first_frame"), values.get("last_frame")
    start, end = values.get("start_s"), values.get("end_s")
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
