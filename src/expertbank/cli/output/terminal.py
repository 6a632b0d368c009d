"""Text for a terminal. Labels and file names stay text: they cannot move the cursor."""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from expertbank.reports.clinical import Block

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(text: str = "") -> None:
    """Print a result on standard output."""
    print(_harmless(text))


def tell(text: str) -> None:
    """Print a remark on standard error."""
    print(_harmless(text), file=sys.stderr)


def json_lines(records: Iterable[object]) -> None:
    for record in records:
        print(to_json(record))


def to_json(record: object) -> str:
    return json.dumps(record, default=_fields)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print a table. Columns after the first `text_columns` hold numbers, and align right."""
    from tabulate import tabulate

    cells = [[_harmless(str(cell)) for cell in row] for row in rows]
    alignment = ["left"] * text_columns + ["right"] * (len(header) - text_columns)
    say(
        tabulate(
            cells,
            list(map(_harmless, header)),
            disable_numparse=True,
            colalign=alignment if cells else None,
        )
    )


def blocks(shown: Iterable[Block]) -> None:
    """Print sentences and titled tables, with an empty line before each."""
    for block in shown:
        say(f"\n{block if isinstance(block, str) else block.title}")
        if not isinstance(block, str):
            table(block.header, block.rows, block.text_columns)


def _fields(record: Any) -> dict[str, Any]:
    """Return a dataclass's fields. Only frames have a place in a video, and not all a patient."""
    fields = {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.repr}
    absent = ["frame", "time"] * (fields.get("frame", 0) is None)
    absent += ["patient"] * (fields.get("patient", "") is None)
    return {name: value for name, value in fields.items() if name not in absent}


def _harmless(text: str) -> str:
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
