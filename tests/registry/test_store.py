"""The embedded store: its shared files, and what is said when its disk or database fails."""

import errno
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tasks import stored_bytes

import expertbank
from expertbank.registry.artifacts import Artifacts
from expertbank.registry.embedded import sharing
from expertbank.registry.store import Registry


@pytest.fixture
def learn(cli, tasks, tiny):
    return lambda: cli("learn", tasks["third"], "--task", "third", "--settings", tiny)


def test_each_file_is_kept_once_and_a_copied_version_stands_alone(learned_home, tasks):
    files = list(learned_home.glob("artifacts/*/artifacts/model/bank/*"))
    assert (
        len({f.stat().st_ino for f in files}) == len({f.read_bytes() for f in files}) < len(files)
    )
    registry = Registry(home=shutil.copytree(learned_home, "store"))
    expected = expertbank.predict(tasks["new"], home="store")
    copy = registry.artifacts(registry.get()).download("model", Path("copied"))
    shutil.rmtree("store")
    assert expertbank.predict(tasks["new"], model=copy) == expected


@given(
    st.lists(
        st.dictionaries(st.sampled_from("ab"), st.sampled_from([b"x", b"y", b"zz"])), max_size=5
    )
)
def test_sharing_changes_no_content(tmp_path_factory, runs):
    root = tmp_path_factory.mktemp("artifacts")
    for number, files in enumerate(runs):
        (folder := root / str(number) / "artifacts/model/bank").mkdir(parents=True)
        for name, data in files.items():
            (folder / name).write_bytes(data)
    before = stored_bytes(root)
    sharing.share_files(root)
    assert stored_bytes(root) == before
    assert sharing.size_on_disk(root) == sum(
        len(data) for _, data in {i for run in runs for i in run.items()}
    )


def test_a_run_that_fails_while_it_registers_leaves_no_file(home, learn, monkeypatch):
    before, upload = set(stored_bytes(home / "artifacts")), Artifacts.upload

    def fill_the_disk(self, path, name):
        upload(self, path, name)
        if name == "model":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Artifacts, "upload", fill_the_disk)
    result = learn()
    assert (result.code, "no room on the disk" in result.err) == (1, True)
    assert set(stored_bytes(home / "artifacts")) == before


def test_a_full_disk_is_found_before_any_work(home, learn, monkeypatch):
    def usage(folder):
        return SimpleNamespace(free=10**6 if Path(folder) == home else 10**12)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    result = learn()
    assert (result.code, "1 MB free" in result.err, "Reading" in result.err) == (1, True, False)
    assert [check.name for check in expertbank.doctor() if not check.passed] == ["registry"]


@pytest.mark.parametrize("lock", ["EXCLUSIVE", "IMMEDIATE"])
def test_a_busy_database_is_found_before_any_work(home, learn, monkeypatch, lock):
    monkeypatch.setattr("expertbank.registry.embedded.store.BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(home / "mlflow.db")) as other:
        other.execute(f"BEGIN {lock}")
        result = learn()
    assert (result.code, "locked" in result.err, "Reading" in result.err) == (1, True, False)


def test_a_damaged_database_is_named(home, cli):
    (home / "mlflow.db").write_bytes(b"not a database" * 100)
    result = cli("status")
    assert (result.code, "is damaged" in result.err) == (1, True)


@pytest.mark.parametrize("pattern", ["bank.json", "routing-*"])
def test_a_damaged_champion_is_named_and_can_be_rolled_back(home, cli, learn, tasks, pattern):
    registry = Registry()
    (file := next(registry.download(registry.get(), Path()).glob(pattern))).unlink()
    for result in (learn(), cli("predict", tasks["new"]), cli("retire", "first"), cli("doctor")):
        said = result.out + result.err
        assert (result.code, f"{file.name} is missing" in said, "rollback" in said) == (
            1,
            True,
            True,
        )
    assert cli("rollback").code == cli("predict", tasks["new"]).code == 0


def test_the_doctor_changes_nothing_and_names_what_is_missing(cli, tiny):
    assert all(check.passed for check in expertbank.doctor(settings=tiny))
    assert not list(Path().iterdir())
    Path("settings.yaml").write_text("trunk: {weights: gone.safetensors}")
    result = cli("doctor", "--settings", "settings.yaml", "--json")
    assert (result.code, [line["name"] for line in result.lines if not line["passed"]]) == (
        1,
        ["weights"],
    )


@pytest.mark.slow
def test_predicting_from_the_embedded_store_does_not_import_mlflow(home, tasks):
    script = (
        "import sys, expertbank\n"
        "for model in ('champion', '@champion', 1):\n"
        "    print(expertbank.predict(sys.argv[1], model=model)[0].version)\n"
        "print(sorted({'mlflow', 'pandas'} & set(sys.modules)))"
    )
    image = tasks["new"] / "first/dots/synthetic-0000.png"
    printed = subprocess.check_output([sys.executable, "-c", script, image], text=True)
    assert printed.split() == ["2", "2", "1", "[]"]
