"""Carries an expected failure out of a step that runs in a process of its own."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from expertbank import errors
from expertbank.steps.request import Request


@contextmanager
def reported(request_json: str) -> Iterator[Request]:
    """The step's log gets the message without file names, and whoever asked gets all of it."""
    request = Request.from_json(request_json)
    try:
        yield request
    except errors.ExpertbankError as error:
        if request.error_file:
            record = {"kind": type(error).__name__, "message": str(error)}
            Path(request.error_file).write_text(json.dumps(record))
        raise SystemExit(error.anonymous) from None


def recover(error_file: Path) -> errors.ExpertbankError | None:
    if not error_file.exists():
        return None
    record = json.loads(error_file.read_text())
    error: errors.ExpertbankError = getattr(errors, record["kind"])(record["message"])
    return error
