"""Writes a file whole or not at all."""

import glob
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(file: Path, *, private: bool = False) -> Iterator[Path]:
    """Give a hidden path to write to, and rename it to `file` if the block ends without an error.

    A reader finds the old file or the new one, and never a part of either. Only its owner can read
    a `private` file.
    """
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(_draft_prefix(file) + uuid.uuid4().hex)
    try:
        if private:
            draft.touch(0o600)
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(file: Path) -> None:
    """Remove what killed writers of `file` left behind. No writer may be at work."""
    for draft in file.parent.glob(glob.escape(_draft_prefix(file)) + "*"):
        draft.unlink()


def _draft_prefix(file: Path) -> str:
    return f".{file.name[:32]}.draft-"  # The name is cut, to stay within the disk's limit.
