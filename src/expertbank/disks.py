"""Says why a disk or a SQLite database failed, and what to do about it."""

import errno
import re
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from expertbank.errors import ExpertbankError, OutageError

MAKE_ROOM = (
    "Free some space, and run the command again. 'expertbank prune' frees some in the registry, "
    "and TMPDIR moves scratch space."
)
GAIN_ACCESS = "Have its owner give you access, or work on a copy of your own."


def explained(error: BaseException, place: str = "") -> ExpertbankError | None:
    """Return a plain error if a disk or a database lies behind this one, which may wrap it.

    Without `place`, the message names the file that failed, and so is not fit for a log.
    """
    for cause in _chain(error):
        file = getattr(cause, "filename2", None) or getattr(cause, "filename", None)
        if found := _explained(cause, place or str(file or "a file")):
            kind, text = found
            return kind(text, anonymous=True if place or not file else None)
    return None


def message(error: BaseException) -> str | None:
    """Return what to tell a user of a failure of the system, or None if it is not one."""
    plain = explained(error) or (error if isinstance(error, OSError) else None)
    return str(plain) if plain else None


def require_room(folder: Path, size: int, purpose: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise OutageError(
            f"The disk of {purpose} has {free / 1e6:,.0f} MB free, and needs {size / 1e6:,.0f} MB. "
            f"{MAKE_ROOM}",
            anonymous=True,
        )


def _explained(error: BaseException, place: str) -> tuple[type[ExpertbankError], str] | None:
    match _reason(error):
        case errno.ENOSPC | errno.EDQUOT | errno.EFBIG | "FULL":
            return OutageError, f"There is no room on the disk to write {place}. {MAKE_ROOM}"
        case errno.EROFS | "READONLY":
            return ExpertbankError, f"Cannot write {place}, as it is read-only. {GAIN_ACCESS}"
        case errno.EACCES | "CANTOPEN":
            return ExpertbankError, f"You have no permission to use {place}. {GAIN_ACCESS}"
        case "BUSY":
            return OutageError, (
                f"Another program keeps {place} locked. Close it, or let it finish, and run the "
                "command again."
            )
        case "IOERR":
            return OutageError, f"The disk of {place} failed, and may be full. {MAKE_ROOM}"
        case "CORRUPT" | "NOTADB":
            return ExpertbankError, f"The database of {place} is damaged. Restore it from a backup."
    return None


def _reason(error: BaseException) -> int | str | None:
    """Return the system's number for the error, or SQLite's name for its kind."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorname", "_").split("_")[1]
    if isinstance(error, shutil.Error):  # It keeps only the text of the errors that it met.
        return int(found[1]) if (found := re.search(r"\[Errno (\d+)]", str(error))) else None
    return error.errno if isinstance(error, OSError) else None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
