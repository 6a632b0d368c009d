"""Promotions, rollbacks and retirements."""

import shutil
import subprocess
from pathlib import Path

import pytest
from tasks import of_two_sides, renamed, shuffled

import expertbank
from expertbank.bank.storage import manifest
from expertbank.errors import DamagedBankError
from expertbank.registry.store import Registry
from expertbank.settings import Policy

MANUAL, AUTOMATIC = Policy(manual_approval=True), Policy(manual_approval=False)


def champion():
    status = expertbank.status()
    return status.version, status.tasks


def experts(version):
    registry = Registry()
    entries = manifest.read(registry.download(registry.get(version), Path()))["experts"]
    return {entry["task"]["name"]: entry["sha256"] for entry in entries}


def test_manual_approval_then_rollback_and_forward_again(home, cli, tasks, tiny, monkeypatch):
    Path("policy.yaml").write_text("manual_approval: yes")
    monkeypatch.setenv("EXPERTBANK_POLICY", "policy.yaml")
    monkeypatch.setenv("EXPERTBANK_USER", "reviewer")
    waiting = cli("learn", tasks["third"], "--task", "third", "--settings", tiny)
    assert (waiting.code, champion()[0]) == (0, 2)
    assert "expertbank promote 3" in waiting.out

    assert cli("promote", "challenger").code == 0
    assert champion() == (3, ["first", "second", "third"])
    assert expertbank.status().challenger is None
    assert "It lacks third" in cli("rollback", "--reason", "a mix-up at the site").out
    assert cli("rollback", "--json").json["version"] == 1
    assert cli("rollback").code == 2
    assert (expertbank.promote(2).version, len(expertbank.history())) == (2, 3)
    assert "rolling back version 3, by reviewer: a mix-up at the site" in cli("history").out


def test_a_refused_version_needs_force_and_a_reason(home, cli, tasks, tiny):
    expertbank.learn(shuffled(tasks["third"], Path("noise")), "noise", settings=tiny)
    refused = cli("promote", 3)
    assert (refused.code, "was not learned" in refused.err) == (3, True)
    assert cli("promote", 3, "--force").code == 2
    assert champion()[0] == 2
    assert cli("promote", 3, "--force", "--reason", "a drill").code == 0
    version = expertbank.history()[-1]
    assert (version.aliases, version.verdict) == (["champion"], "refused")
    assert [(move.action, move.reason) for move in version.moves] == [("forced", "a drill")]


@pytest.mark.slow
def test_a_challenger_that_waited_joins_the_champion_that_moved(home, tasks, tiny):
    expertbank.learn(tasks["third"], "third", settings=tiny, policy=MANUAL)
    expertbank.learn(renamed(Path("site"), dots="dots", clouds="clouds"), "site", settings=tiny)
    expertbank.promote(4)
    assert [expertbank.promote(3).version for _ in range(2)] == [5, 5]
    assert expertbank.history()[-1].policy == MANUAL
    assert champion() == (5, ["first", "second", "site", "third"])
    assert experts(5) == experts(4) | {"third": experts(3)["third"]}
    assert (expertbank.history()[-1].parent, expertbank.status().challenger) == (4, None)
    assert expertbank.evaluate(tasks["third"]).of().accuracy > 0.7


@pytest.mark.slow
def test_a_challenger_does_not_bring_back_what_was_rolled_back(home, tasks, tiny):
    expertbank.learn(tasks["third"], "third", settings=tiny, policy=MANUAL)
    expertbank.rollback()
    assert expertbank.promote(3).tasks == ["first", "third"]


@pytest.mark.slow
def test_a_challenger_is_held_against_the_champion_that_it_joins(home, cli, tasks, tiny):
    expertbank.learn(
        renamed(Path("other"), mesh="grid", rings="rings"), "other", settings=tiny, policy=MANUAL
    )
    expertbank.learn(tasks["third"], "third", settings=tiny, policy=AUTOMATIC)
    result = cli("promote", 3)
    assert (result.code, champion()[0], len(expertbank.history())) == (3, 4, 4)
    assert "'grid' cannot be told from the bank's 'mesh'" in result.err


def test_an_alias_moved_in_mlflow_is_honoured(home, tasks, tiny):
    Registry().client.set_registered_model_alias("expertbank", "champion", "1")
    assert {each.task for each in expertbank.predict(tasks["new"])} == {"first"}
    assert expertbank.learn(tasks["third"], "third", settings=tiny).tasks == ["first", "third"]


def test_a_damaged_version_is_not_promoted(home):
    next(Registry().download(Registry().get(1), Path()).glob("expert-*")).write_bytes(b"")
    with pytest.raises(DamagedBankError):
        expertbank.rollback()
    assert champion()[0] == 2
    assert expertbank.history()[0].moves == []
    assert expertbank.retire("second").version == 3


@pytest.mark.slow
def test_after_retiring_a_task_the_bank_routes_as_one_that_never_saw_it(home, cli, tasks, tiny):
    shutil.copytree(home, "never")
    expertbank.rollback(home="never")
    for where in (None, "never"):
        expertbank.learn(tasks["third"], "third", settings=tiny, home=where)
    result = cli("retire", "second")
    assert "still hold that expert" in result.out and result.out.endswith(": 2, 3\n")
    assert champion() == (4, ["first", "third"])
    for router in ("density", "blend"):
        retired, never = (
            [
                (e.label, e.task)
                for e in expertbank.predict(
                    [tasks["new"] / "first", tasks["third"]], router=router, home=h
                )
            ]
            for h in (None, "never")
        )
        assert retired == never

    assert expertbank.retire("third").still_held_by == [3, 4]
    assert expertbank.predict(tasks["new"]) == expertbank.predict(tasks["new"], model=1)
    assert [cli("retire", task).code for task in ("first", "fog")] == [2, 2]


@pytest.mark.slow
def test_a_backfill_is_one_version_with_the_bank_that_single_runs_make(cli, tiny, tmp_path):
    sources, settings = of_two_sides(tmp_path, tiny)
    Path("policy.yaml").write_text("{min_skill: -1, min_separation: -100}")
    named = [f"{task}={source}" for task, source in sources.items()]
    command = (
        "backfill",
        *named,
        "--settings",
        settings,
        "--policy",
        "policy.yaml",
        "--domain",
        "d",
        "--json",
    )
    outcome = cli(*command).json
    assert (outcome["version"], outcome["learned"]) == (1, ["a", "b"])
    for task, source in sources.items():
        expertbank.learn(
            source, task, settings=settings, domain="d", policy="policy.yaml", home="singly"
        )
    together, singly = (
        manifest.read(each.download(each.get(), Path()))
        for each in (Registry(), Registry(home="singly"))
    )
    assert [entry["task"]["scale"]["size"] for entry in together["experts"]] == [112, 112]
    assert together == singly
    measured = expertbank.evaluate(sources["a"]).of().accuracy
    assert outcome["metrics"]["test_accuracy/a"] == measured
    assert not [key for key in outcome["metrics"] if key.startswith("estimated")]
    assert cli(*command).json["verdict"] == "skipped"
    assert cli("backfill", named[0], named[0]).code == 2


def test_a_version_names_its_commits_and_its_data(tasks, tiny, monkeypatch):
    monkeypatch.setenv("EXPERTBANK_COMMIT", "c0ffee")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "--message", "Begin"], check=True)
    expertbank.learn(tasks["third"], "third", settings=tiny)
    (version,) = expertbank.history()
    assert version.git_commit == "c0ffee"
    assert (
        version.project_commit
        == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    )
    assert version.digests == {"third": expertbank.validate(tasks["third"]).digest}
