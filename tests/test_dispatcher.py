"""When a landed task runs, on a folder and on S3. tests/service has the same with real runs."""

import os
import time
from dataclasses import replace
from pathlib import Path

import pytest

import expertbank
from expertbank import leases
from expertbank.api import learn
from expertbank.api.learn import Outcome
from expertbank.data.sources import locations
from expertbank.errors import DataError, NoRoomError, OutageError
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.request import LearnRequest
from expertbank.steps.workspace import Workspace
from expertbank.trigger import dispatcher
from expertbank.trigger.landing import Landing


class Zone:
    def __init__(self, root):
        self.landing = Landing(root, "bank")
        self.runs, self.failure = [], None
        self.uploads = 0

    def put(self, name):
        if self.landing.root.startswith("s3://"):
            time.sleep(1.01 * (name == "late"))  # S3 keeps whole seconds.
        else:
            time.sleep(0.02)
        self.uploads += 1
        locations.write(locations.join(self.landing.source("t"), name), b"%d" % self.uploads)

    def look(self):
        """As a watcher that has just started."""
        record = dispatcher.Dispatcher(self.landing, self._learn).dispatch("t")
        return record and record.state

    def _learn(self, record, may_replace):
        self.runs.append(record)
        self.may_replace = may_replace
        if self.failure:
            raise self.failure
        return Outcome("passed", len(self.runs), ["t"])


@pytest.fixture(params=["folder", "s3"])
def zone(request, tmp_path):
    if request.param == "s3":
        return Zone(f"s3://{request.getfixturevalue('bucket').name}/landing")
    return Zone(str(tmp_path))


@pytest.fixture
def landed(zone):
    zone.put("a/1.png")
    zone.put("_SUCCESS")
    return zone


def test_a_task_runs_once_when_its_marker_is_there_and_again_when_it_changes(zone):
    zone.put("a/1.png")
    assert (zone.landing.tasks(), zone.look()) == (["t"], None)
    assert "no _SUCCESS yet" in dispatcher.Dispatcher(zone.landing, None).explain_idle("t")
    zone.put("_SUCCESS")
    assert [zone.look(), zone.look()] == ["learned", None]
    zone.put("_SUCCESS")
    assert zone.look() is None

    zone.put("a/1.png")  # A second upload is under way, and the old marker is still there.
    assert zone.look() is None
    assert dispatcher.Dispatcher(zone.landing, None).explain_idle("t") == dispatcher.STALE_MARKER
    zone.put("_SUCCESS")
    assert [zone.look(), zone.look()] == ["learned", None]
    assert (len(zone.runs), zone.landing.tasks()) == (2, ["t"])


def test_a_marker_that_came_before_the_last_file_does_not_count(landed):
    landed.put("late")
    assert [landed.look(), landed.look()] == ["incomplete", None]
    landed.put("_SUCCESS")
    assert landed.look() == "learned"


def test_a_task_that_has_not_changed_is_not_even_listed(landed, monkeypatch):
    landed.look()
    monkeypatch.setattr(locations, "list_stamps", pytest.fail)
    assert landed.look() is None


def test_a_refusal_is_recorded_and_not_retried(landed):
    landed.failure = DataError("The data was refused.\na/1.png is truncated")
    assert [landed.look(), landed.look()] == ["refused", None]
    assert b"a/1.png is truncated" in locations.read(
        locations.join(landed.landing.root, "_results/bank/t.json")
    )
    landed.failure = None
    landed.put("_SUCCESS")
    assert landed.look() == "learned"


@pytest.mark.parametrize("where", ["learning", "listing"])
def test_a_failure_names_no_patient_in_the_watchers_log(monkeypatch, capsys, where):
    patient = "MRN" + "0042"  # A traceback quotes this file's lines.
    Path("landing/t").mkdir(parents=True)
    Path("landing/t/_SUCCESS").touch()

    def fail(*_):
        raise KeyError(patient) if where == "learning" else FileNotFoundError(2, "Gone", patient)

    monkeypatch.setattr(
        *((learn, "run") if where == "learning" else (locations, "list_stamps")), fail
    )
    records = expertbank.watch("landing", once=True)
    log = capsys.readouterr().err
    assert patient in str([*records, *records.errors])
    assert patient not in log and ("KeyError" if where == "learning" else "Gone") in log


def test_a_lack_of_room_is_no_refusal(landed):
    landed.failure = NoRoomError("The source needs 9 GiB.")
    assert landed.look() == "retrying"


def test_an_outage_is_retried_with_back_off_for_as_long_as_it_lasts(landed, monkeypatch):
    landed.failure, now, waits = OutageError("down"), time.time(), []
    monkeypatch.setattr(dispatcher, "time", type("Clock", (), {"time": lambda: now}))
    for _ in range(8):
        assert [landed.look(), landed.look()] == ["retrying", None]
        waits.append(round(landed.landing.read("t").retry_at - now))
        now += waits[-1] + 0.01
    assert waits == [10, 20, 40, 80, 160, 320, 640, 900]
    landed.failure = None
    assert landed.look() == "learned"


def test_a_task_that_keeps_ending_its_watcher_is_given_up(landed):
    landed.failure = KeyboardInterrupt()
    for _ in range(dispatcher.MOST_FAILURES):
        with pytest.raises(KeyboardInterrupt):
            landed.look()
    assert [landed.look(), landed.look()] == ["failed", None]
    assert len({record.request for record in landed.runs}) == 1
    landed.failure = None
    landed.put("_SUCCESS")
    assert landed.look() == "learned"


def test_a_task_that_another_watcher_has_is_left_to_it(landed):
    with leases.hold(landed.landing.claim("t")):
        assert landed.look() is None
    assert landed.look() == "learned"


def test_files_that_change_while_they_are_read_stop_the_run(tasks):
    request = LearnRequest(str(tasks["third"]), "t", signature="of an earlier listing")
    with pytest.raises(OutageError, match="changed while"):
        ingest(request, Workspace("work"))


def test_a_time_from_a_fast_clock_does_not_hold_a_task_up(tmp_path):
    zone = Zone(str(tmp_path))
    zone.put("a/1.png")
    os.utime(tmp_path / "t/a/1.png", (2**32, 2**32))
    zone.put("_SUCCESS")
    assert zone.look() == "learned"


def test_a_folder_may_replace_its_expert_while_it_holds_most_of_the_learned_files(zone):
    def land(added, removed=()):
        for name in removed:
            locations.remove(locations.join(zone.landing.source("t"), name))
        for name in (*added, "_SUCCESS"):
            zone.put(name)
        return zone.look(), zone.may_replace

    first = [f"a/{number}.png" for number in range(4)]
    assert land(first) == ("learned", False)
    assert land(["b/4.png"], removed=first[:1]) == ("learned", True)
    zone.failure = DataError("The name is in use.")
    assert land(["b/5.png", "b/6.png"], removed=first[1:]) == ("refused", False)
    assert land(first[1:]) == ("refused", False)  # The same names, with other content


@pytest.mark.parametrize("has_only_grown", [True, False])
def test_a_record_without_a_sample_allows_a_folder_that_has_only_grown(tmp_path, has_only_grown):
    zone = Zone(str(tmp_path))
    for name in ("a/1.png", "_SUCCESS"):
        zone.put(name)
    zone.look()
    zone.landing.write(replace(zone.landing.read("t"), learned_files=[]))
    time.sleep(1.1)
    for name in ("a/2.png" if has_only_grown else "a/1.png", "_SUCCESS"):
        zone.put(name)
    assert (zone.look(), zone.may_replace) == ("learned", has_only_grown)


def test_a_folder_whose_name_is_too_long_for_a_record_is_refused_once(tmp_path):
    for name in ("é" * 127, "é" * 126 + "e"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "_SUCCESS").touch()
    first, second = (expertbank.watch(tmp_path, once=True) for _ in range(2))
    assert ([each.state for each in first], first.errors) == (["refused", "refused"], [])
    assert (second, second.errors) == ([], [])
