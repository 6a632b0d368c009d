"""What a release stored opens whole in every later one. Never write these fixtures again.

`formats/0.1.0/store.tar.xz` is an embedded store and a landing zone's records, as release 0.1.0
(commit 6ef9f5e) wrote them. Its networks are tiny and random, its tasks are synthetic, and its
plots were saved at a low resolution to keep it small. `answers.json` holds what that release
predicted for `frames.tif`. The bank `paper` has two versions, and the default bank has these:

1. The watcher learned `lines`, on an int8 trunk.
2. `grids` was learned with a backbone.
3. `rounds` was learned, and waited for approval.
4. `lines` got a smoother with a linear head.
5. `grids` got a smoother with an auxiliary network.
6. Version 3 was promoted, so its expert joined those of version 5.
"""

import json
import re
import tarfile
from dataclasses import replace
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from tasks import renamed

import expertbank
from expertbank.bank.input_size import InputSize
from expertbank.bank.storage import manifest
from expertbank.bank.task import Task
from expertbank.registry.gate import MANUAL_APPROVAL
from expertbank.registry.store import Registry
from expertbank.sections import Section
from expertbank.settings import DataSettings, Policy, Settings
from expertbank.trigger.landing import Landing

RELEASED = Path(__file__).parent / "formats" / "0.1.0"
FRAMES = RELEASED / "frames.tif"
ANSWERS = json.loads((RELEASED / "answers.json").read_text())


@pytest.fixture(autouse=True)
def _released_store(tmp_path):
    with tarfile.open(RELEASED / "store.tar.xz") as archive:
        members = (m for m in archive if "/model/code/" not in m.name)
        archive.extractall(tmp_path, members, filter="data")


def assert_answers_as_released(case, **options):
    predictions = expertbank.predict(FRAMES, **ANSWERS[case]["options"] | options)
    given = [[p.label, p.task, pytest.approx(p.confidence, abs=1e-2)] for p in predictions]
    assert given == ANSWERS[case]["answers"], case


def stored_experts(version):
    registry = Registry()
    return manifest.read(registry.download(registry.get(version), Path()))["experts"]


def test_the_banks_answer_as_they_did():
    for case in ANSWERS:
        assert_answers_as_released(case)


def test_the_registry_entries_keep_their_lineage_policies_and_moves():
    versions = expertbank.history()
    assert [(v.title, v.parent, v.verdict) for v in versions] == [
        ("learn lines", None, "passed"),
        ("learn grids", 1, "passed"),
        ("learn rounds", 2, "waiting"),
        ("adaptify lines", 2, "passed"),
        ("adaptify grids", 4, "passed"),
        ("promote version 3", 5, "passed"),
    ]
    assert versions[2].policy == Policy(min_skill=0, min_separation=-5, manual_approval=True)
    assert [(move.action, move.reason) for move in versions[5].moves] == [("promoted", "approved")]
    assert set(expertbank.status().domains.values()) == {"lines"}
    assert expertbank.status().classes["grids"] == ["checks", "dots"]


def test_the_bank_learns_on_and_stores_its_old_experts_unchanged():
    source = renamed(Path("site"), 60, checks="checks", dots="dots")
    outcome = expertbank.learn(source, "site", policy=Policy(min_skill=0, min_separation=-5))
    assert outcome.reasons == [MANUAL_APPROVAL], "The policy of version 6 is the bank's."
    assert (expertbank.promote(7).version, outcome.tasks) == (
        7,
        ["lines", "grids", "rounds", "site"],
    )
    assert stored_experts(7)[:3] == stored_experts(6)
    assert {each.task for each in expertbank.predict(FRAMES, task="grids")} == {"grids"}


def test_the_champion_rolls_back_and_retires_a_task():
    assert expertbank.retire("rounds").tasks == ["lines", "grids"]
    assert expertbank.predict(FRAMES) == expertbank.predict(FRAMES, model=5)
    assert expertbank.rollback().version == 6
    assert_answers_as_released("smoothed")


def test_a_version_is_served_by_this_release():
    source = Registry().get().source
    served = mlflow.pyfunc.load_model(source)
    tasks = served.predict(pd.DataFrame({"image": [FRAMES.read_bytes()]})).task.tolist()
    assert tasks == [task for _, task, _ in ANSWERS["smoothed"]["answers"]]


def fresh_report():
    """Return the champion's report, made again from the registry, without its pictures' bytes."""
    for file in Path(".expertbank").rglob("artifacts/report.html"):
        file.unlink()
    return re.sub(r"base64,[^\"]+", "", Path(expertbank.report()).read_text(encoding="utf-8"))


def test_a_released_report_gives_way_to_a_card_with_the_present_state():
    page = Path(expertbank.report(3)).read_text(encoding="utf-8")
    assert "promoted as version 6" in page and "Waiting for approval" not in page


def test_edits_in_mlflows_pages_break_no_version():
    before, versions = fresh_report(), expertbank.history()
    assert all(
        part in before
        for part in ("held-out images right", "approved", "“lines” on video", "“grids” on video")
    )
    registry = Registry()
    client, name = registry.client, registry.name
    for version in versions:
        client.update_model_version(name, str(version.number), "Reviewed")
        client.update_run(version.run_id, name="renamed")
    client.rename_experiment(registry.experiment(), "archive")
    client.delete_model_version_tag(name, "2", "verdict")
    client.set_model_version_tag(name, "3", "tasks", "lines and grids")
    client.set_model_version_tag(name, "4", "parent", "4")
    client.set_model_version_tag(name, "5", "learned", "5")
    client.delete_model_version_tag(name, "1", "policy")
    client.set_model_version_tag(name, "6", "policy", '{"min_skill": "0.5"}')
    client.set_model_version_tag(name, "6", "move/note", "to the other site")
    client.create_model_version(name, "s3://elsewhere/model")

    assert expertbank.history() == [replace(each, title="Reviewed") for each in versions]
    for version in versions:
        before = before.replace(version.title, "Reviewed")
    assert fresh_report() == before


def dropped_keys(section, stored):
    """Yield each stored key that today's section would drop."""
    for key, value in stored.items():
        name = section.FORMER_NAMES.get(key, key)
        if name not in vars(section):
            yield key
        elif isinstance(getattr(section, name), Section):
            yield from dropped_keys(getattr(section, name), value)


def test_every_released_setting_is_still_read():
    """If this fails after a rename, add the old key to its section's `FORMER_NAMES`."""
    policy = json.loads(Registry().client.get_model_version("expertbank", "3").tags["policy"])
    assert not list(dropped_keys(Policy(), policy))
    for entry in stored_experts(6):
        assert not list(dropped_keys(Settings(), entry["task"]["settings"]))


def test_a_stored_policy_survives_renamed_dropped_and_tightened_settings(monkeypatch):
    monkeypatch.setattr(Policy, "FORMER_NAMES", {"approval": "manual_approval"})
    stored = {"approval": True, "dropped": 1, "min_skill": -7, "min_separation": -5}
    Registry().client.set_model_version_tag("expertbank", "3", "policy", json.dumps(stored))
    policy = expertbank.history()[2].policy
    assert (policy.manual_approval, policy.min_skill, policy.warn_skill) == (True, -7, 0.65)
    expertbank.rollback()
    assert expertbank.promote(3).tasks == ["lines", "grids", "rounds"]


def test_a_task_is_recognised_by_settings_that_were_stored_under_other_names(monkeypatch):
    monkeypatch.setattr(DataSettings, "FORMER_NAMES", {"held_back": "test_share"})
    stored = {"seed": 3, "data": {"held_back": 0.3, "dropped": 1}, "gone": {"key": 1}}
    task = Task("t", ("a", "b"), "digest", InputSize(32, 64), stored)
    assert task.restored_settings() == Settings(seed=3, data=DataSettings(test_share=0.3))
    assert task.was_learned_from("digest", {"seed": 3, "data": {"test_share": 0.3}})
    assert not task.was_learned_from("digest", {"seed": 3})


def test_the_watcher_record():
    record = Landing("landing", "expertbank").read("lines")
    assert (record.state, record.version, record.attempts) == ("learned", 1, 1)


def test_its_versions_are_pruned_and_erased_and_keep_their_reports():
    assert expertbank.prune(3, yes=True).versions == [1, 2, 3]
    assert_answers_as_released("smoothed")
    assert expertbank.erase("grids", yes=True).remaining == ["lines", "rounds"]
    assert not list(Path(".expertbank").glob(f"artifacts/{Registry().get(5).run_id}/*/video"))
    for version in (1, 4, 6):
        assert "stripes" in Path(expertbank.report(version)).read_text()
    kept = {
        file.name
        for version in expertbank.history()
        for file in Path.from_uri(version.source).rglob("*-*.safetensors")
    }
    assert kept == {
        file.name for file in Registry().download(Registry().get(), Path()).glob("*.safetensors")
    }
