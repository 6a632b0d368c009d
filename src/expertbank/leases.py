"""Locks that a killed process cannot keep: a lock on a file, or a lease in S3 that expires."""

import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path

from filelock import FileLock, Timeout

from expertbank import progress
from expertbank.data.sources import conditions, s3
from expertbank.errors import ExpertbankError, OutageError

Confirm = Callable[[], None]
"""A function that raises an error unless the lock is still held."""

SECONDS = 30
RENEWALS = 6
POLL_SECONDS = 0.5


class BusyError(Exception):
    """Someone else holds the lock, and the caller would not wait."""


def hold(location: str, *, wait: bool = True) -> AbstractContextManager[Confirm]:
    return _on_s3(location, wait) if s3.is_s3_uri(location) else _on_file(Path(location), wait)


@contextmanager
def _on_file(path: Path, wait: bool) -> Iterator[Confirm]:
    lock = FileLock(path)
    _acquire(lambda: _try_file(lock), wait)
    try:
        yield lambda: None  # A file lock cannot be lost while its process runs.
    finally:
        lock.release()


def _try_file(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


@contextmanager
def _on_s3(location: str, wait: bool) -> Iterator[Confirm]:
    lease = Lease(s3.Address.parse(location))
    _acquire(lease.take, wait)
    released = threading.Event()

    def keep() -> None:
        while not released.wait(lease.seconds / RENEWALS):
            with suppress(ExpertbankError):  # `confirm` will tell whoever relies on the lock.
                lease.confirm()

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield lease.confirm
    finally:
        released.set()
        keeper.join()
        with suppress(ExpertbankError):  # If this fails, the lease expires by itself.
            lease.release()


def _acquire(take: Callable[[], bool], wait: bool) -> None:
    if take():
        return
    if not wait:
        raise BusyError
    progress.announce("Waiting for another run's lock")
    while not take():
        time.sleep(POLL_SECONDS)


class Lease:
    """A lock in one S3 object, which names its holder.

    Every write is conditional on the object being as it was last read. The lease's age comes
    from the store's own clock. It is released by a write, as some stores ignore conditions on a
    delete.
    """

    def __init__(self, location: s3.Address) -> None:
        self.seconds = float(os.environ.get("EXPERTBANK_LOCK_SECONDS") or SECONDS)
        self._location = location
        self._address = {"Bucket": location.bucket, "Key": location.key}
        self._client = s3.connect()
        self._name = uuid.uuid4().hex
        self._turn = threading.Lock()

    def take(self) -> bool:
        holder, expired, tag = self._read()
        return (holder in (None, self._name) or expired) and self._write(self._name, tag)

    def confirm(self) -> None:
        if not self._pass_to(self._name):
            raise OutageError(
                "This run's lock expired, and another run took it. Run it again.", anonymous=True
            )

    def release(self) -> None:
        self._pass_to(None)

    def _pass_to(self, successor: str | None) -> bool:
        with self._turn:
            holder, _, tag = self._read()
            return holder == self._name and self._write(successor, tag)

    def _read(self) -> tuple[str | None, bool, str | None]:
        """Return the holder, whether its time is up, and the object's ETag."""
        with s3.explain_errors(self._location):
            try:
                response = self._client.get_object(**self._address)
            except self._client.exceptions.NoSuchKey:
                return None, True, None
            record = json.load(response["Body"])
        now = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
        age = (now - response["LastModified"]).total_seconds()
        return record["holder"], age > record["seconds"], response["ETag"]

    def _write(self, holder: str | None, seen: str | None) -> bool:
        # The nonce gives each write an ETag of its own.
        body = json.dumps({"holder": holder, "seconds": self.seconds, "nonce": uuid.uuid4().hex})
        return conditions.put_if_unchanged(self._location, body, seen)
