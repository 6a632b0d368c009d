"""Carries a failure out of a step that runs in a process of its own.

A step's log outlives the run, so it gets no message that might name a file or a patient. Whoever
asked for the run gets the whole message, through the request's error file.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from expertbank import disks, errors, garbage, progress
from expertbank.data.sources import locations
from expertbank.errors import ExpertbankError
from expertbank.steps.request import Request


@contextmanager
def reported[R: Request](kind: type[R], request_json: str) -> Iterator[R]:
    """Parse a step's request, and report any failure of the block to its error file."""
    with reported_to(None):
        request = kind.from_json(request_json)
    with reported_to(request.error_file):
        yield request


@contextmanager
def reported_to(error_file: str | None) -> Iterator[None]:
    garbage.collect_rarely()
    try:
        with progress.marked():
            yield
    except ExpertbankError as error:
        _exit(error, error_file)
    except MemoryError:
        _exit(ExpertbankError(errors.NO_MEMORY, anonymous=True), error_file)
    except Exception as error:
        message = disks.message(error) or f"A step failed: {error!r}"
        _exit(ExpertbankError(message, anonymous=errors.for_log(error)), error_file)


def recover(error_file: str) -> ExpertbankError | None:
    """Return the error that a step left in the file, if any did."""
    if (data := locations.read(error_file)) is None:
        return None
    record = json.loads(data)
    kind: type[ExpertbankError] = getattr(errors, record["kind"])
    return kind(record["message"], anonymous=record.get("anonymous"))


def _exit(error: ExpertbankError, error_file: str | None) -> NoReturn:
    if error_file:
        record = {"kind": type(error).__name__, "message": str(error), "anonymous": error.anonymous}
        with suppress(ExpertbankError, OSError):
            locations.write(error_file, json.dumps(record).encode())
    raise SystemExit(error.anonymous) from None
