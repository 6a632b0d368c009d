"""Shows progress on standard error: as a bar on a terminal, and as plain lines in a log."""

import io
import sys
import textwrap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import TextIO

from expertbank.errors import for_log

OUTPUT = threading.RLock()
"""This lock is held while standard output is redirected."""
MARK = "expertbank: "
"""In the log of a pipeline's step, this starts the lines that are ours and not KFP's."""
_prefix = ContextVar("prefix", default="")


def announce(description: str) -> None:
    print(textwrap.indent(description, _prefix.get()), file=sys.stderr, flush=True)


@contextmanager
def marked() -> Iterator[None]:
    token = _prefix.set(MARK)
    try:
        yield
    finally:
        _prefix.reset(token)


def announce_error(prefix: str, error: Exception) -> None:
    """Show an error that does not end the process: whole on a terminal, and anonymous in a log."""
    announce(f"{prefix}: {error if sys.stderr.isatty() else for_log(error)}")


@contextmanager
def quiet_output(to: TextIO | None = None) -> Iterator[None]:
    """Send what a library prints to a stream, or discard it."""
    with OUTPUT, redirect_stdout(to or io.StringIO()):
        yield


def track[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    if not sys.stderr.isatty():
        announce(f"{description} ({total:,})")
        yield from items
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=description)
