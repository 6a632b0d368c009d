"""A landing zone: one folder for each task, and beside them a record of what became of each."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from expertbank.data.sources import folders, locations, s3
from expertbank.errors import ExpertbankError, UsageError

RESULTS = "_results"
FORMAT = 2

LONGEST_NAME = 250
"""The bytes that a disk allows for a file's name, less those of its suffix."""

State = Literal[
    "incomplete",
    "running",
    "retrying",
    "learned",
    "waiting",
    "refused",
    "failed",
    "retired",
    "erased",
]


@dataclass(frozen=True)
class Record:
    """What became of a task. The uploader reads it, and any watcher can go on from it."""

    task: str
    state: State
    reasons: list[str] = field(default_factory=list)
    version: int | None = None
    updated: str = ""
    marker: str = ""
    """The marker that was last looked at."""
    signature: str = ""
    """The signature of the files that were last run."""
    request: str = ""
    attempts: int = 0
    failures: int = 0
    """The number of attempts that ended in anything but an outage."""
    retry_at: float = 0
    learned_files: list[str] = field(default_factory=list)
    """Sizes and hashes of some of the files that were last learned: see `file_sample`."""
    format: int = FORMAT

    @property
    def marked_at(self) -> float:
        """When the marker that was last looked at was written, or infinity if there was none."""
        return float(self.marker.partition("/")[0] or "inf")


class Landing:
    """The paths and the records of one bank in a landing zone."""

    def __init__(self, root: str, bank: str) -> None:
        if not s3.is_s3_uri(root) and not os.path.isdir(root):
            raise UsageError(f"{root} is not a folder.")
        self.root = root
        self.results = locations.join(root, RESULTS, bank)

    def tasks(self) -> list[str]:
        names = locations.subfolders(self.root)
        return [name for name in names if name != RESULTS and not folders.is_clutter(name)]

    def source(self, task: str) -> str:
        return locations.join(self.root, task)

    def marker(self, task: str) -> locations.Stamp | None:
        return locations.stamp(locations.join(self.root, task, folders.MARKER))

    def report(self, task: str) -> str:
        return locations.join(self.results, f"{_stem(task)}.html")

    def claim(self, task: str) -> str:
        return locations.join(self.results, ".claims", _stem(task))

    def read(self, task: str) -> Record | None:
        location = locations.join(self.results, f"{_stem(task)}.json")
        if (data := locations.read(location)) is None:
            return None
        try:
            values = json.loads(data)
            if values["format"] > FORMAT:
                raise ExpertbankError(
                    f"A later release wrote {location}. Upgrade expertbank.", anonymous=True
                )
            return Record(**values)
        except (ValueError, TypeError, KeyError) as error:
            raise ExpertbankError(
                f"{location} is damaged. Delete it to run the task again.", anonymous=True
            ) from error

    def write(self, record: Record) -> Record:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        record = replace(record, updated=now, format=FORMAT)
        text = json.dumps(asdict(record), indent=1, ensure_ascii=False) + "\n"
        location = locations.join(self.results, f"{_stem(record.task)}.json")
        locations.write(location, text.encode(errors="backslashreplace"))
        return record


def _stem(task: str) -> str:
    """Return the name of a task's files. One that is too long is cut, and kept apart by a hash."""
    if len(name := os.fsencode(task)) <= LONGEST_NAME:
        return task
    return f"{task[:40]}-{hashlib.sha256(name).hexdigest()[:12]}"
