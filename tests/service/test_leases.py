"""The expiring lock, on a real S3 server."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from expertbank import leases
from expertbank.data.sources import s3
from expertbank.errors import OutageError


@pytest.fixture
def location(bucket, monkeypatch):
    monkeypatch.setenv("EXPERTBANK_LOCK_SECONDS", "1")
    return s3.Address(bucket.name, "lock")


def test_of_many_racers_one_wins(location, monkeypatch):
    monkeypatch.setenv("EXPERTBANK_LOCK_SECONDS", "60")
    for _ in range(5):
        racers = [leases.Lease(location) for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            won = list(pool.map(leases.Lease.take, racers))
        assert sum(won) == 1
        racers[won.index(True)].release()


def test_a_live_holder_keeps_it_past_its_time(location):
    with leases.hold(str(location)) as confirm:
        time.sleep(2.5)
        assert not leases.Lease(location).take()
        confirm()
    assert leases.Lease(location).take()


def test_a_silent_holder_loses_it_and_finds_out(location):
    silent = leases.Lease(location)
    assert silent.take()
    with leases.hold(str(location)) as confirm:
        with pytest.raises(OutageError, match="another run took it"):
            silent.confirm()
        silent.release()
        confirm()
