"""Text for a terminal. Labels and file names stay text: they cannot move the cursor."""

import re
import sys
from collections.abc import Iterable, Sequence

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(text: str = "") -> None:
    """Print a result on standard output."""
    print(_harmless(text))


def tell(text: str) -> None:
    """Print a remark on standard error."""
    print(_harmless(text), file=sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print a table. Columns after the first `text_columns` hold numbers, and align right."""
    from tabulate import tabulate

    cells = [[_harmless(str(cell)) for cell in row] for row in rows]
    alignment = ["left"] * text_columns + ["right"] * (len(header) - text_columns)
    say(tabulate(cells, header, disable_numparse=True, colalign=alignment if cells else None))


def _harmless(text: str) -> str:
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
