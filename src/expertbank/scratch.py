"""A run's private folder, for images, features and file names. It never outlives the run."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

PREFIX = "expertbank-run-"


@contextmanager
def scratch() -> Iterator[Path]:
    """Make a folder that only its owner can read, and remove it afterwards.

    The run holds a lock on it, so that `sweep` can tell a killed run's folder from a busy one.
    """
    sweep()
    folder = Path(tempfile.gettempdir(), PREFIX + uuid.uuid4().hex)
    with _lock(folder):
        try:
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            _remove(folder)


def sweep() -> None:
    """Remove what this user's killed runs left behind."""
    for folder in Path(tempfile.gettempdir()).glob(PREFIX + "?" * 32):
        with suppress(Timeout, OSError):
            if folder.lstat().st_uid == os.getuid():
                with _lock(folder):
                    _remove(folder)


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), timeout=0)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)
