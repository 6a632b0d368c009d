"""Carries an expected failure out of a step that runs in a process of its own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from expertbank import errors
from expertbank.data.sources import locations
from expertbank.steps.request import Request


@contextmanager
def reported(request_json: str) -> Iterator[Request]:
    request = Request.from_json(request_json)
    with reported_to(request.error_file):
        yield request


@contextmanager
def reported_to(error_file: str | None) -> Iterator[None]:
    """The step's log gets the message without file names, and whoever asked gets all of it."""
    try:
        yield
    except OSError as error:  # Its message, and so its traceback, would name the file.
        anonymous = error.strerror or "OSError"
        _leave(errors.ExpertbankError(str(error), anonymous=anonymous), error_file)
    except errors.ExpertbankError as error:
        _leave(error, error_file)


def _leave(error: errors.ExpertbankError, error_file: str | None) -> NoReturn:
    if error_file:
        record = {"kind": type(error).__name__, "message": str(error)}
        with suppress(errors.ExpertbankError, OSError):
            locations.write(error_file, json.dumps(record).encode())
    raise SystemExit(error.anonymous) from None


def recover(error_file: str) -> errors.ExpertbankError | None:
    if (data := locations.read(error_file)) is None:
        return None
    record = json.loads(data)
    error: errors.ExpertbankError = getattr(errors, record["kind"])(record["message"])
    return error
