"""Failures that a user can act on. Each names its fix and carries the command's exit code."""

import traceback
from typing import Literal

NO_MEMORY = "There is not enough memory for this. Send fewer or smaller files, or allow more."


class ExpertbankError(Exception):
    """An expected failure: the command line prints its message, without a traceback.

    A message may quote file names and patient ids, so a log that outlives the run gets `anonymous`
    instead. Pass a text that quotes none, or True if the message itself never can. By default, the
    log learns only what kind of error it was.
    """

    exit_code = 1

    def __init__(self, message: str, *, anonymous: str | Literal[True] | None = None) -> None:
        super().__init__(message)
        self.anonymous = message if anonymous is True else anonymous or _withheld(self)


def for_log(error: BaseException) -> str:
    """Describe any error without a text that might name a file or a patient.

    An unexpected error is a bug. Its lines of code are shown, and so are those of its causes.
    """
    if isinstance(error, ExpertbankError):
        return error.anonymous
    if isinstance(error, MemoryError):
        return NO_MEMORY
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    cause = f"{for_log(error.__cause__)}\nThat caused:\n" if error.__cause__ else ""
    return cause + "".join(traceback.format_tb(error.__traceback__)) + _withheld(error)


def _withheld(error: BaseException) -> str:
    return f"{type(error).__name__}: its message is withheld, as it may name files or patients."


class UsageError(ExpertbankError):
    """The request cannot be met as it was asked."""

    exit_code = 2


class MissingError(UsageError):
    """A source does not exist."""


class SettingError(UsageError, ValueError):
    """One setting is out of its range."""


class DataError(ExpertbankError):
    """The data was refused."""

    exit_code = 2


class NoLabelsError(DataError):
    """A table lacks the column of the paths or that of the labels."""


class NoRoomError(DataError):
    """The data does not fit in scratch space. It may fit later, or on another disk."""


class GateError(ExpertbankError):
    """The gate objects to what was asked."""

    exit_code = 3


class DamagedBankError(ExpertbankError):
    """A file of a stored bank is missing or altered."""

    fault = ""
    """Which file that is, and what is wrong with it."""


class OutageError(ExpertbankError):
    """A server could not be reached. The same request may succeed later."""
