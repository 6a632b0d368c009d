"""Tells whether a task's folder has grown or been corrected, or now holds another batch."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from expertbank.data.sources import locations
from expertbank.data.sources.locations import Stamp
from expertbank.trigger.landing import Record

SAMPLED_FILES = 100


def take(listing: Sequence[Stamp]) -> list[str]:
    """Return the least of the files' hashes, which make a random sample of them."""
    return sorted(_hashes(listing))[:SAMPLED_FILES]


def of_last_learned(record: Record | None, listing: Sequence[Stamp]) -> list[str]:
    """Return the record's sample. One of format 1 has none, but its files may still be there."""
    if record is None or record.learned_files or record.state != "learned":
        return record.learned_files if record else []
    learned_at = datetime.fromisoformat(record.updated).timestamp() + 1  # It is in whole seconds.
    older = [each for each in listing if each.modified <= learned_at]
    return take(older) if locations.signature(older) == record.signature else []


def is_mostly_there(sample: Sequence[str], listing: Sequence[Stamp]) -> bool:
    return bool(sample) and 2 * len(_hashes(listing).intersection(sample)) >= len(sample)


def _hashes(listing: Sequence[Stamp]) -> set[str]:
    """A file is known by its name and size, so it may be copied again or moved to another class."""
    keys = (ascii((each.name.rpartition("/")[2], each.size)) for each in listing)
    return {hashlib.sha256(key.encode()).hexdigest()[:10] for key in keys}
