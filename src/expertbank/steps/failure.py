"""Carries an expected failure out of a step that runs in a process of its own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from expertbank import errors
from expertbank.data import places
from expertbank.steps.request import Request


@contextmanager
def reported(request_json: str) -> Iterator[Request]:
    """The step's log gets the message without file names, and whoever asked gets all of it."""
    request = Request.from_json(request_json)
    try:
        yield request
    except OSError as error:  # Its message, and so its traceback, would name the file.
        _leave(errors.ExpertbankError(str(error), anonymous=error.strerror or "OSError"), request)
    except errors.ExpertbankError as error:
        _leave(error, request)


def _leave(error: errors.ExpertbankError, request: Request) -> NoReturn:
    if request.error_file:
        record = {"kind": type(error).__name__, "message": str(error)}
        with suppress(errors.ExpertbankError, OSError):
            places.write(request.error_file, json.dumps(record).encode())
    raise SystemExit(error.anonymous) from None


def recover(error_file: str) -> errors.ExpertbankError | None:
    if (data := places.read(error_file)) is None:
        return None
    record = json.loads(data)
    error: errors.ExpertbankError = getattr(errors, record["kind"])(record["message"])
    return error
