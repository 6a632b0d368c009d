"""Races, kills and outages, with real processes."""

import signal
from pathlib import Path

import forks
import pytest
import servers
from forks import Fork

import expertbank
from expertbank.registry.lock import locked
from expertbank.registry.store import Registry
from expertbank.settings import Policy

BEFORE_THE_LOCK = "expertbank.registry.transaction:locked"
UNDER_THE_LOCK = "expertbank.registry.transaction:Transaction.set_champion"
KILL_POINTS = [
    "expertbank.data.dataset:arrange",
    "expertbank.data.validation.expectations:validate",
    "expertbank.bank.experts.network:fit",
    "expertbank.held_out.regression:calibrate_routing",
    "expertbank.reports.plots:confusion",
    "expertbank.registry.artifacts:Artifacts.upload",
    "mlflow:MlflowClient.create_model_version",
    "mlflow:MlflowClient.set_registered_model_alias",
]


def champion(registry, tasks):
    """Its tasks, once it has shown that it loads and predicts."""
    assert expertbank.predict(tasks["new"] / "first" / "dots", bank=registry.name)
    return registry.get().tasks


@pytest.mark.parametrize(
    ("registry", "before"),
    [("embedded", []), ("server", []), ("embedded", ["first"])],
    ids=["into an empty store", "into an empty server", "into a champion"],
    indirect=["registry"],
)
def test_two_tasks_that_land_together(registry, learning, tasks, before):
    for task in before:
        forks.run(*learning(task, registry))
    both = [
        Fork(*learning(task, registry), stop_at=BEFORE_THE_LOCK) for task in ("second", "third")
    ]
    for each in [each.stopped() for each in both]:  # Both have trained, and neither has registered.
        each.resume()
    results = [each.finish() for each in both]
    assert [result.code for result in results] == [0, 0], results
    assert sum("has changed since this run began" in result.err for result in results) == 1
    assert sorted(champion(registry, tasks)) == [*before, "second", "third"]
    assert [version.parent for version in registry.versions()][1:] == list(
        range(1, len(before) + 2)
    )


def test_one_task_twice_at_once_is_one_version(learning):
    registry = Registry()
    late = Fork(*learning("first", registry), stop_at=BEFORE_THE_LOCK).stopped()
    forks.run(*learning("first", registry))
    assert late.resume().finish().json["verdict"] == "skipped"
    assert len(registry.versions()) == 1


def test_moves_wait_for_the_lock_and_a_run_builds_on_them(home, learning, tasks):
    registry = Registry()
    third = Fork(*learning("third", registry), stop_at=BEFORE_THE_LOCK).stopped()
    with locked(registry):
        moves = [
            Fork(*command, "--bank", registry.name).said("Waiting for another run's lock")
            for command in (["rollback"], ["promote", 2], ["retire", "second"])
        ]
        for waiting in moves[:2]:
            waiting.process.kill()
        assert registry.get().number == 2
    assert moves[2].finish().code == third.resume().finish().code == 0
    assert champion(registry, tasks) == ["first", "third"]


def test_a_kill_at_any_step(registry, learning, tasks, scratch_root):
    forks.run(*learning("first", registry))
    for point in KILL_POINTS if registry.embedded else KILL_POINTS[-2:]:  # A server is slower.
        assert forks.run(*learning("second", registry), kill_at=point).code == -signal.SIGKILL
        assert champion(registry, tasks) == ["first"]
    assert forks.run(*learning("second", registry)).code == 0
    assert champion(registry, tasks) == ["first", "second"]
    runs = registry.client.search_runs([registry.experiment()])
    assert {run.info.status for run in runs} == {"FINISHED", "KILLED"}
    assert not any(registry.artifacts(run).size("model") for run in registry.unlisted_runs())
    assert not list(scratch_root.glob("expertbank-*"))


def test_a_policy_that_arrives_during_a_run_is_in_force_for_it(home, learning, tasks):
    run = Fork(*learning("third", Registry()), stop_at=BEFORE_THE_LOCK).stopped()
    expertbank.promote(
        2, policy=Policy(manual_approval=True, regression_set=str(tasks["new"] / "first"))
    )
    outcome = run.resume().finish().json
    assert (outcome["verdict"], "regression_loss/first" in outcome["metrics"]) == ("waiting", True)
    assert "regression set" in Path(expertbank.report(3)).read_text()


def test_a_run_does_not_bring_back_a_task_that_was_erased_meanwhile(home, learning):
    run = Fork(*learning("second", Registry()), "--seed", 1, stop_at=BEFORE_THE_LOCK).stopped()
    expertbank.erase("second", yes=True)
    assert (run.resume().finish().code, expertbank.status().tasks) == (2, ["first"])


def test_a_kill_while_the_embedded_store_is_created(learning, tasks):
    registry = Registry()
    assert forks.run(*learning("first", registry), kill_at="alembic.command:upgrade").code < 0
    assert forks.run(*learning("first", registry)).code == 0
    assert champion(registry, tasks) == ["first"]


def test_a_run_that_lost_its_lock_does_not_move_the_alias(on_server, learning, tasks):
    forks.run(*learning("first", on_server))
    frozen = Fork(*learning("second", on_server), stop_at=UNDER_THE_LOCK).stopped()
    with locked(on_server):  # Only once the frozen run's lease has expired
        result = frozen.resume().finish()
    assert (result.code, "lock expired" in result.err) == (1, True)
    assert champion(on_server, tasks) == ["first"]


def test_an_alias_moved_in_mlflow_during_a_run_is_not_overwritten(home, learning):
    registry = Registry()
    run = Fork(*learning("third", registry), stop_at=UNDER_THE_LOCK).stopped()
    registry.client.set_registered_model_alias(registry.name, "champion", "1")
    assert "moved from outside" in run.resume().finish().err
    assert registry.get().number == 1


def test_a_client_that_cannot_reach_the_lock_refuses(on_server, learning, tmp_path, monkeypatch):
    forks.run(*learning("first", on_server))
    assert on_server.model().tags["lock"].startswith("s3://expertbank/locks/")
    (tmp_path / "other").mkdir()
    with servers.seaweedfs(tmp_path / "other") as other:
        servers.Bucket(other.url, "expertbank")
        monkeypatch.setenv("AWS_ENDPOINT_URL", other.url)
        for command in (learning("second", on_server), ("promote", 1, "--bank", on_server.name)):
            result = forks.run(*command)
            assert (result.code, "cannot be reached" in result.err) == (2, True)
            assert "Reading files" not in result.err
    assert len(on_server.versions()) == 1


def test_a_server_without_s3_gets_a_lock_on_this_machine(
    on_server, learning, tasks, tmp_path, monkeypatch
):
    monkeypatch.delenv("EXPERTBANK_LOCK")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    assert forks.run(*learning("first", on_server)).code == 0
    Path("state").rename("as on another machine")
    assert "cannot be reached" in forks.run(*learning("second", on_server)).err
    assert champion(on_server, tasks) == ["first"]


@pytest.mark.parametrize(
    "largest_file", [20_000, 400_000, 700_000], ids=["ingest", "train", "register"]
)
def test_a_disk_that_takes_no_more(learning, tasks, largest_file):
    registry = Registry()
    forks.run(*learning("first", registry))
    result = forks.run(*learning("second", registry), largest_file=largest_file)
    assert (result.code, "Traceback" in result.err) == (1, False), result.err
    assert champion(registry, tasks) == ["first"]
    assert forks.run(*learning("second", registry)).code == 0


@pytest.mark.long
def test_mlflow_or_s3_goes_away_mid_run(learning, tasks, tmp_path, monkeypatch):
    for name in ("s3", "mlflow"):
        Path(name).mkdir()
    with (
        servers.seaweedfs(tmp_path / "s3") as s3,
        servers.mlflow(tmp_path / "mlflow", s3.url, AWS_MAX_ATTEMPTS="1") as mlflow,
    ):
        servers.Bucket(s3.url, "expertbank")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
        monkeypatch.setenv("EXPERTBANK_LOCK", "s3://expertbank/locks")
        registry, held = Registry(), ["first"]
        assert forks.run(*learning("first", registry)).code == 0
        for task, server in (("second", mlflow), ("third", s3)):
            run = Fork(
                *learning(task, registry), stop_at="expertbank.registry.artifacts:Artifacts.upload"
            ).stopped()
            server.kill()
            result = run.resume().finish()
            assert (result.code, "Traceback" in result.err) == (1, False), result.err
            server.start()
            forks.until(lambda: forks.run("status").code == 0)
            assert champion(registry, tasks) == held
            assert forks.run(*learning(task, registry)).code == 0
            held.append(task)
        assert champion(registry, tasks) == held
