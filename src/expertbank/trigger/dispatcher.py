"""Decides, for one task of a landing zone, whether it is due, and runs it once."""

import math
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace

from expertbank import leases, progress
from expertbank.api.learn import Outcome
from expertbank.data.sources import folders, locations
from expertbank.errors import (
    DataError,
    ExpertbankError,
    NoRoomError,
    OutageError,
    SettingError,
    for_log,
)
from expertbank.trigger import file_sample
from expertbank.trigger.landing import Landing, Record, State
from expertbank.trigger.standings import Standing

FIRST_DELAY, LONGEST_DELAY = 10, 900
MOST_FAILURES = 5
STATES: dict[str, State] = {
    "passed": "learned",
    "skipped": "learned",
    "waiting": "waiting",
    "refused": "refused",
}
GAVE_UP = f"Gave up after {MOST_FAILURES} failures. Write {folders.MARKER} again to retry."
STALE_MARKER = f"Files are newer than {folders.MARKER}. Write it again when the upload is whole."
WITHDRAWN = {
    "retired": "The champion no longer holds it. It runs again when its files change.",
    "erased": "It was erased from the registry. It runs again when its files change.",
}


@dataclass(frozen=True)
class Dispatcher:
    """Starts the runs of a landing zone's tasks, and records what became of each."""

    landing: Landing
    learn: Callable[[Record, bool], Outcome]
    """Runs a task. It is also told whether the task's data may replace what was learned."""
    standing: Callable[[str], Standing] = lambda task: Standing()

    def dispatch(self, task: str) -> Record | None:
        """Run the task if it is due, and return its new record, or None if there was nothing to do.

        For a task that is not due, only its marker and its record are read.
        """
        marker, record = self.landing.marker(task), self.landing.read(task)
        if not (self._as_in_bank(task, marker, record) or _is_due(marker, record)):
            return None
        try:
            with leases.hold(self.landing.claim(task), wait=False):
                return self._dispatch_claimed(task)
        except leases.BusyError:
            return None

    def explain_idle(self, task: str) -> str | None:
        """Return why a task is neither running nor learned, if so. This lists all its files."""
        record = self.landing.read(task)
        if self.landing.marker(task) is None:
            return f"It has no {folders.MARKER} yet."
        if record is None or record.state == "running":
            return None
        if record.signature and record.signature != locations.signature(
            locations.list_stamps(self.landing.source(task))
        ):
            return STALE_MARKER
        return (
            None
            if record.state == "learned"
            else f"Its state is {record.state!r}. See {self.landing.results}."
        )

    def _as_in_bank(
        self, task: str, marker: locations.Stamp | None, record: Record | None
    ) -> Record | None:
        """Return a new record if the task has left the bank or has come back, and else None.

        Files from before it was retired or erased are never learned, even if its record is gone.
        """
        standing = self.standing(task)
        marked_at = marker.modified if marker else math.inf
        old = record or Record(task, "running")
        if min(marked_at, old.marked_at) < standing.erased_at:
            new, left_at = replace(old, state="erased", learned_files=[]), standing.erased_at
        elif standing.has_left and (old.state == "learned" or marked_at < standing.retired_at):
            new, left_at = replace(old, state="retired"), standing.retired_at
        elif standing.is_in_use and old.state == "retired" and old.version:
            return replace(old, state="learned", reasons=[])
        else:
            return None
        if marker and marked_at < left_at:
            new = replace(new, marker=_name(marker))
        if (new.state, new.marker) == (old.state, old.marker):
            return None
        listing = [] if new.signature else locations.list_stamps(self.landing.source(task))
        signature = new.signature or locations.signature(listing)
        return replace(new, reasons=[WITHDRAWN[new.state]], signature=signature)

    def _dispatch_claimed(self, task: str) -> Record | None:
        marker, record = self.landing.marker(task), self.landing.read(task)
        if changed := self._as_in_bank(task, marker, record):
            if changed.state == "erased":  # The data report names the task's files.
                locations.remove(self.landing.report(task))
            return self.landing.write(changed)
        if marker is None or not _is_due(marker, record):
            return None
        sample = record.learned_files if record else []
        fresh = Record(task, "running", marker=_name(marker), learned_files=sample)
        try:
            listing = locations.list_stamps(self.landing.source(task))
        except DataError as error:
            return self.landing.write(replace(fresh, state="refused", reasons=[str(error)]))
        fresh = replace(
            fresh,
            learned_files=file_sample.of_last_learned(record, self.landing.source(task), listing),
        )
        signature = locations.signature(listing)
        same_marker = record is not None and record.marker == fresh.marker

        if record and record.signature == signature:
            if same_marker:
                return self._run(record, listing)
            if record.version or record.state in WITHDRAWN:  # These very files have had their run.
                record = self.landing.write(replace(record, marker=fresh.marker))
                return record if record.state in WITHDRAWN else None
        elif same_marker or any(each.modified > marker.modified for each in listing):
            return self.landing.write(replace(fresh, state="incomplete", reasons=[STALE_MARKER]))
        return self._run(replace(fresh, signature=signature), listing)

    def _run(self, record: Record, listing: list[locations.Stamp]) -> Record:
        if record.failures >= MOST_FAILURES:
            return self.landing.write(
                replace(record, state="failed", reasons=[GAVE_UP, *record.reasons])
            )
        progress.announce(f"Learning {record.task}")
        request = record.request or uuid.uuid4().hex
        record = replace(record, state="running", request=request, attempts=record.attempts + 1)
        # The failure is counted beforehand, in case the task gets its watcher killed each time.
        failed = self.landing.write(replace(record, failures=record.failures + 1))
        try:
            folder = self.landing.source(record.task)
            sample = file_sample.take(folder, listing)  # The files may be gone after the run.
            is_update = file_sample.is_mostly_there(record.learned_files, folder, listing)
            outcome = self.learn(record, is_update)
        except (OutageError, NoRoomError) as error:
            ended = _for_retry(record, error)
        except (DataError, SettingError) as error:
            ended = replace(record, state="refused", reasons=str(error).splitlines())
        except Exception as error:  # One task's failure must not stop the others.
            if not isinstance(error, ExpertbankError | OSError):
                progress.announce(for_log(error))
            ended = _for_retry(failed, error)
        else:
            state, reasons = STATES[outcome.verdict], outcome.reasons + outcome.warnings
            ended = replace(record, state=state, reasons=reasons, version=outcome.version)
            if state == "learned" or not record.learned_files:  # A person may yet promote it.
                ended = replace(ended, learned_files=sample)
        return self.landing.write(ended)


def delay(attempts: int) -> float:
    return float(min(FIRST_DELAY * 2 ** (attempts - 1), LONGEST_DELAY))


def _is_due(marker: locations.Stamp | None, record: Record | None) -> bool:
    if marker is None:
        return False
    if record is None or record.marker != _name(marker):
        return True
    # A record that says `running` without a claim was left by a killed watcher.
    return record.state in ("running", "retrying") and time.time() >= record.retry_at


def _for_retry(record: Record, error: Exception) -> Record:
    retry_at = time.time() + delay(record.attempts)
    return replace(record, state="retrying", reasons=str(error).splitlines(), retry_at=retry_at)


def _name(marker: locations.Stamp) -> str:
    return f"{marker.modified}/{marker.version}"
