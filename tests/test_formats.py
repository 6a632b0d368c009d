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
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from tasks import renamed

import expertbank
from expertbank.bank.storage import manifest
from expertbank.registry.store import Registry
from expertbank.settings import Policy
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
    assert expertbank.status().classes["grids"] == ["checks", "dots"]


def test_the_bank_learns_on_and_stores_its_old_experts_unchanged():
    source = renamed(Path("site"), 60, checks="checks", dots="dots")
    outcome = expertbank.learn(source, "site", policy=Policy(min_skill=0, min_separation=-5))
    assert (outcome.verdict, outcome.tasks) == ("passed", ["lines", "grids", "rounds", "site"])
    assert stored_experts(7)[:3] == stored_experts(6)
    assert_answers_as_released("smoothed by a network")


def test_the_champion_rolls_back_and_retires_a_task():
    assert expertbank.retire("rounds").tasks == ["lines", "grids"]
    assert expertbank.predict(FRAMES) == expertbank.predict(FRAMES, model=5)
    assert expertbank.rollback().version == 6
    assert_answers_as_released("smoothed")


def test_a_version_is_served_by_this_release():
    script = f"""
import expertbank, mlflow.pyfunc, pandas
model = mlflow.pyfunc.load_model({Registry().get().source!r})
print(model.predict(pandas.DataFrame({{"image": [open({str(FRAMES)!r}, "rb").read()]}})).task.to_json(orient="values"))
"""
    tasks = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert tasks == [task for _, task, _ in ANSWERS["smoothed"]["answers"]]


def test_the_watcher_record():
    record = Landing("landing", "expertbank").read("lines")
    assert (record.state, record.version, record.attempts) == ("learned", 1, 1)
