import json
import shutil
import signal
from pathlib import Path

import forks
import pytest
import servers
from forks import Fork
from tasks import shuffled

from expertbank.data.sources import locations


@pytest.fixture
def landing(registry, request):
    """A folder for the embedded store, and an S3 prefix for the server."""
    if registry.embedded:
        Path("landing").mkdir()
        return "landing"
    return f"s3://{request.getfixturevalue('bucket').name}/landing"


def land(source, landing, task):
    for file in source.rglob("*.png"):
        locations.write(
            locations.join(landing, task, str(file.relative_to(source))), file.read_bytes()
        )
    locations.write(locations.join(landing, task, "_SUCCESS"), b"")


def result_of(landing, registry, name):
    return locations.read(locations.join(landing, "_results", registry.name, name))


def test_two_watchers_learn_each_task_once_and_refusals_block_nothing(
    registry, landing, tasks, tiny
):
    command = ("watch", landing, "--settings", tiny, "--bank", registry.name, "--json")
    broken = shutil.copytree(tasks["third"], Path("broken"))
    (broken / "mesh" / "cut.png").write_bytes(b"")
    land(broken, landing, "a-broken")
    land(shuffled(tasks["third"], Path("noise")), landing, "a-noise")
    watchers = [Fork(*command, "--interval", 0.2) for _ in range(2)]
    for task in ("first", "second"):
        land(tasks[task], landing, task)

    def records():
        return sorted((line["task"], line["state"]) for each in watchers for line in each.lines())

    forks.until(lambda: len(records()) == 4)
    for each in watchers:
        each.process.terminate()
        assert "Traceback" not in each.finish().err
    assert records() == [
        ("a-broken", "refused"),
        ("a-noise", "refused"),
        ("first", "learned"),
        ("second", "learned"),
    ]
    assert sorted(registry.get().tasks) == ["first", "second"]
    assert b"mesh/cut.png" in result_of(landing, registry, "a-broken.json")
    assert b"mesh/cut.png" in result_of(landing, registry, "a-broken.html")
    assert (
        "was not learned" in json.loads(result_of(landing, registry, "a-noise.json"))["reasons"][0]
    )
    assert forks.run(*command, "--once")[:2] == (0, "")
    assert len(registry.versions()) == 3

    locations.remove(locations.join(landing, "a-broken/mesh/cut.png"))
    locations.write(locations.join(landing, "a-broken/_SUCCESS"), b"mended")
    assert forks.run(*command, "--once").lines[0]["state"] == "learned"


@pytest.mark.parametrize(
    "point", ["expertbank.bank.experts.network:fit", "expertbank.registry.store:Registry.metrics"]
)
def test_a_killed_watchers_task_is_taken_up_and_registered_once(
    registry, landing, tasks, tiny, point
):
    land(tasks["first"], landing, "first")
    command = ("watch", landing, "--settings", tiny, "--bank", registry.name, "--json")
    assert forks.run(*command, kill_at=point).code == -signal.SIGKILL
    (record,) = Fork(*command, "--interval", 0.2).said('"learned"').lines()
    assert (record["version"], len(registry.versions())) == (1, 1)


def test_an_outage_is_recorded_for_a_retry(tasks, tiny, monkeypatch):
    land(tasks["first"], "landing", "first")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{servers.HOST}:{servers.free_port()}")
    result = forks.run("watch", "landing", "--once", "--settings", tiny, "--json")
    assert (result.code, result.lines[0]["state"]) == (1, "retrying")
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    watcher = Fork("watch", "landing", "--interval", 0.2, "--settings", tiny, "--json")
    assert watcher.said('"learned"').lines()[0]["attempts"] == 2
