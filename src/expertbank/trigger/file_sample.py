"""Tells whether a task's folder has grown or been corrected, or now holds another batch.

A file is known by its size and content, so it may be renamed, or moved to another class.
"""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from expertbank.data.sources import locations
from expertbank.data.sources.locations import Stamp
from expertbank.trigger.landing import Record

SAMPLED_FILES = 100


def take(folder: str, listing: Sequence[Stamp]) -> list[str]:
    """Return a key for each of some files, which are chosen at random by their names."""
    chosen = sorted(listing, key=lambda file: _hashed(file.name))[:SAMPLED_FILES]
    return [_key(folder, file) for file in chosen]


def of_last_learned(record: Record | None, folder: str, listing: Sequence[Stamp]) -> list[str]:
    """Return the record's sample. One of format 1 has none, but its files may still be there."""
    if record is None or record.learned_files or record.state != "learned":
        return record.learned_files if record else []
    learned_at = datetime.fromisoformat(record.updated).timestamp() + 1  # It is in whole seconds.
    older = [each for each in listing if each.modified <= learned_at]
    return take(folder, older) if locations.signature(older) == record.signature else []


def is_mostly_there(sample: Sequence[str], folder: str, listing: Sequence[Stamp]) -> bool:
    """Tell whether the folder has half of the sampled files. Only files of their sizes are read."""
    sizes = {key.partition(":")[0] for key in sample}
    found = {_key(folder, file) for file in listing if str(file.size) in sizes}
    return bool(sample) and 2 * sum(key in found for key in sample) >= len(sample)


def _key(folder: str, file: Stamp) -> str:
    return f"{file.size}:{_hashed(locations.content_digest(folder, file))}"


def _hashed(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:10]
