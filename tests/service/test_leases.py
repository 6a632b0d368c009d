"""The expiring lock, on a real S3 server."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from expertbank import leases
from expertbank.data.sources import s3
from expertbank.errors import OutageError, UsageError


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


@pytest.fixture
def store_that(location):
    """Changes the conditions of each write on its way, as stores that treat them otherwise do."""
    events, changes = s3.connect().meta.events, []

    def change(params, **_):
        for each in changes:
            each(params)

    events.register("before-parameter-build.s3.PutObject", change)
    yield changes.append
    events.unregister("before-parameter-build.s3.PutObject", change)


@pytest.mark.parametrize("ignored", ["IfMatch", "IfNoneMatch"])
def test_a_store_that_ignores_a_condition_is_refused(location, store_that, ignored):
    store_that(lambda params: params.pop(ignored, None))
    with pytest.raises(UsageError, match="cannot hold a lock"), leases.hold(str(location)):
        pass
    assert not list(s3.objects(s3.Address(location.bucket, "")))


def test_a_store_that_refuses_a_quoted_etag_holds_a_lock(location, store_that):
    def spoil_if_quoted(params):
        if tag := params.get("IfMatch"):
            params["IfMatch"] = '"0"' if tag.startswith('"') else f'"{tag}"'

    store_that(spoil_if_quoted)
    for _ in range(2):
        with leases.hold(str(location), wait=False) as confirm:
            confirm()
            assert not leases.Lease(location).take()
