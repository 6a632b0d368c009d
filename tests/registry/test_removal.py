"""Erasing a task, pruning old weights, and the gaps that they leave."""

import hashlib
import io
import shutil
from pathlib import Path

import pytest
from tasks import stored_bytes

import expertbank
from expertbank.bank.storage import manifest
from expertbank.errors import OutageError, UsageError
from expertbank.registry import checkpoints
from expertbank.registry.lineage import ancestors
from expertbank.registry.removal.holdings import Holdings
from expertbank.registry.store import Registry
from expertbank.registry.version import Version
from expertbank.settings import Policy


@pytest.fixture(scope="module")
def _with_challenger(learned_home, tasks, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("challenger")
    options = {"home": shutil.copytree(learned_home, folder / "home"), "report": folder / "r.html"}
    policy = Policy(manual_approval=True)
    expertbank.learn(tasks["third"], "third", settings=tiny, policy=policy, **options)
    return options["home"]


@pytest.fixture
def home(_with_challenger):
    """Version 2 (first, second) is the champion, and version 3 waits with the task `third`."""
    return Path(shutil.copytree(_with_challenger, ".expertbank"))


def bank_files(version):
    registry = Registry()
    folder = registry.download(registry.get(version), Path())
    return {file.read_bytes() for file in folder.iterdir()}


def weights():
    return [version.weights for version in expertbank.history()]


def test_nothing_of_an_erased_task_is_left_and_the_other_tasks_keep_all(home, tasks):
    registry = Registry()
    second = registry.artifacts(registry.get(2)).folder
    third = manifest.read(registry.download(registry.get(3), Path()))["experts"][2]["sha256"]
    derived = {data for v in (2, 3) for data in bank_files(v)} - bank_files(1)
    derived = {data for data in derived if hashlib.sha256(data).hexdigest() != third}
    derived |= {
        (second / name).read_bytes() for name in ("data/findings.json", "evaluation/val.json")
    }
    checkpoint = checkpoints.folder(home / "checkpoints", "expertbank", "second", is_video=False)
    checkpoint.mkdir(parents=True)
    first_card = Path(expertbank.report(1)).read_text().partition("</section>")[2]

    erasure = expertbank.erase("second", yes=True, reason="consent was withdrawn")
    assert (erasure.versions, erasure.version, erasure.set_aside) == ([2, 3], 4, {3: ["third"]})
    assert not derived & set(stored_bytes(home).values())
    assert not checkpoint.exists()
    assert not [
        f
        for f in home.rglob("*.json")
        if f.stem in ("bank", "outline") and b"spokes" in f.read_bytes()
    ]
    assert weights() == ["kept", "erased", "erased", "kept"]
    assert expertbank.predict(tasks["new"]) == expertbank.predict(tasks["new"], model=1)
    assert [(m.action, m.reason) for m in expertbank.history()[-1].moves][-1] == (
        "erased second",
        "consent was withdrawn",
    )
    assert Path(expertbank.report(1)).read_text().partition("</section>")[2] == first_card
    card = Path(expertbank.report(3)).read_text()
    assert "third, test" in card and "first, test" in card and "second, test" not in card
    with pytest.raises(UsageError, match="were erased"):
        expertbank.predict(tasks["new"], model=2)

    assert expertbank.prune(0).versions == [1]
    assert expertbank.promote("challenger").tasks == ["first", "third"]
    assert expertbank.evaluate(tasks["third"]).of().accuracy > 0.7


def test_erasing_reaches_a_run_whose_version_was_deleted_in_mlflow(home):
    own = bank_files(3) - bank_files(2)
    Registry().client.copy_model_version("models:/expertbank/3", "production")
    Registry().client.delete_model_version("expertbank", "3")
    erasure = expertbank.erase("third", yes=True)
    assert erasure.other_models == ["production"]
    assert (erasure.versions, len(erasure.runs), erasure.version) == ([], 1, 2)
    assert not own & set(stored_bytes(home).values())


def test_a_bank_whose_last_task_is_erased_keeps_the_other_experts(home):
    expertbank.promote(1, policy=Policy(manual_approval=False))
    next(Registry().download(Registry().get(2), Path()).glob("routing-*")).write_bytes(b"")
    erasure = expertbank.erase("first", yes=True)
    assert expertbank.prune(2).lost == []
    assert (erasure.version, erasure.set_aside) == (None, {2: ["second"], 3: ["third"]})
    assert expertbank.promote(2).tasks == ["second"]


def test_nothing_is_deleted_without_consent(home, cli, monkeypatch):
    expertbank.history()
    before = stored_bytes(home)
    for command in (("erase", "second"), ("prune", "--keep", 0)):
        for answer in ("", "n\n", "\n"):
            monkeypatch.setattr("sys.stdin", io.StringIO(answer))
            assert cli(*command).code == 2
    assert not expertbank.erase("second").done and not expertbank.prune(0).done
    assert [cli("erase", "fog", "--yes").code, cli("prune", "--keep", -1, "--yes").code] == [2, 2]
    assert stored_bytes(home) == before
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert cli("prune", "--keep", 0, "--json").json["versions"] == [1]


def test_consent_holds_only_for_the_plan_that_was_shown(home):
    with pytest.raises(OutageError):
        expertbank.prune(0, yes=lambda plan: bool(expertbank.promote(3)))
    assert set(weights()) == {"kept"}


def test_pruning_keeps_what_is_in_use_or_undecided_and_every_report(home, cli):
    Registry().client.delete_registered_model_alias("expertbank", "challenger")
    card = Path(expertbank.report(1)).read_text().partition("</section>")[2]
    assert expertbank.prune(3).versions == []
    pruning = expertbank.prune(0, yes=True)
    assert (pruning.versions, list(pruning.kept), pruning.lost) == ([1], [2, 3], [])
    assert weights() == ["pruned", "kept", "kept"] and pruning.freed_bytes > 0
    assert Path(expertbank.report(1)).read_text().partition("</section>")[2] == card
    for command in (["rollback"], ["promote", 1], ["predict", ".", "--model", 1]):
        result = cli(*command)
        assert (result.code, "pruned" in result.err) == (2, True)


def test_pruning_names_an_expert_that_no_other_version_holds(home):
    expertbank.promote(3)
    expertbank.promote(1)
    assert expertbank.prune(0).lost == ["second, from version 2", "third, from version 3"]


def test_a_version_that_another_model_uses_is_not_pruned(home, tasks):
    Registry().client.copy_model_version("models:/expertbank/1", "production")
    assert expertbank.prune(0, yes=True).versions == []
    assert expertbank.predict(tasks["new"], model=1, bank="production")


def test_moves_and_reports_bridge_a_version_that_was_deleted_in_mlflow(home, cli):
    expertbank.promote(3)
    Registry().client.delete_model_version("expertbank", "2")
    assert "expertbank promote 1" in cli("rollback").err
    assert [expertbank.promote(number).version for number in (1, 3)] == [1, 3]
    for file in home.rglob("artifacts/report.html"):
        file.unlink()
    assert "first, test" in Path(expertbank.report(3)).read_text()


def history(*entries):
    """Versions from (number, parent, tasks, learned), with one letter for each task."""
    blank = dict.fromkeys(Version.__dataclass_fields__) | {
        "verdict": "passed",
        "moves": [],
        "weights": "kept",
    }
    return [
        Version(
            **blank
            | {
                "number": number,
                "parent": parent,
                "tasks": list(tasks),
                "learned": list(learned),
                "digests": {t: t for t in tasks},
            }
        )
        for number, parent, tasks, learned in entries
    ]


def test_the_line_goes_on_across_a_retirement_that_was_deleted():
    versions = history(
        (1, None, "a", "a"), (2, 1, "ab", "b"), (3, 2, "abc", "c"), (5, 4, "acd", "d")
    )
    assert [each.number for each in ancestors(versions[-1], versions)] == [3, 2, 1]


def test_the_same_data_learned_again_is_another_expert():
    versions = history((1, None, "a", "a"), (2, 1, "ab", "b"), (3, 2, "ab", "b"))
    assert Holdings(versions).held_by(versions[1:]) == {("a", 1), ("b", 2), ("b", 3)}
