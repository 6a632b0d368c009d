"""Shows progress on standard error: as a bar on a terminal, and as plain lines in a log."""

import io
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

from rich import progress
from rich.console import Console

from expertbank.errors import for_log

OUTPUT = threading.RLock()
"""This lock is held while standard output is redirected."""


def announce(description: str) -> None:
    print(description, file=sys.stderr, flush=True)


def announce_error(prefix: str, error: Exception) -> None:
    """Show an error that does not end the process: whole on a terminal, and anonymous in a log."""
    announce(f"{prefix}: {error if sys.stderr.isatty() else for_log(error)}")


@contextmanager
def quiet_output(*, discard: bool = False) -> Iterator[None]:
    """Send what a library prints to standard error, or discard it."""
    with OUTPUT, redirect_stdout(io.StringIO() if discard else sys.stderr):
        yield


def track[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    if not sys.stderr.isatty():
        announce(f"{description} ({total:,})")
        yield from items
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=description)
