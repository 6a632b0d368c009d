"""DVC itself, in projects that `init` has made."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from servers import BIN, ROOT
from tasks import stored_bytes, third_of_oct

import expertbank

GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
SMALL = {"views": {"per_task": 60}, "expert": {"folds": 2}, "trunk": {"size": 64}}


def call(*command, folder="clone"):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    del environment["OMP_NUM_THREADS"]
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repro(folder="clone"):
    """The stages that ran."""
    return re.findall(r"Running stage '(.+)'", call("dvc", "repro", folder=folder))


def edit(change):
    yaml, file = YAML(), Path("clone/params.yaml")
    params = yaml.load(file)
    change(params)
    yaml.dump(params, file)


@pytest.fixture
def clone():
    Path("clone").mkdir()
    call("git", "init", "--quiet")
    expertbank.init("clone")
    edit(lambda params: params["settings"].update(SMALL))
    call("git", "add", "--all")
    call(*GIT, "commit", "--quiet", "--message", "Begin")
    return Path("clone")


@pytest.mark.long
def test_a_bank_is_built_grown_frozen_and_shared(
    clone, real_data, bucket, seaweed, home, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    production = stored_bytes(home)
    assert sorted(repro()) == [
        "bank",
        "entries",
        "evaluate",
        "expert@cells",
        "expert@flows",
        "expert@lines",
        "synthesize",
    ]
    assert repro() == []
    metrics = json.loads(call("dvc", "metrics", "show", "--json"))[""]["data"]
    assert metrics["outputs/metrics/bank.json"]["data"]["accuracy"] > 0.95
    plots = json.loads(call("dvc", "plots", "show", "--json"))
    assert (len(plots["data"]), plots.get("errors")) == (2, None)

    scans = third_of_oct(real_data, clone / "data/oct")
    scan = min((scans / "images").iterdir()).read_bytes()
    call("dvc", "add", "data/oct")
    entry = {"source": "data/oct", "classes": ["CNV", "DME"]}
    edit(lambda params: params["tasks"].update({"oct_v1.2": entry}))
    assert repro() == ["entries", "expert@oct_v1.2", "bank", "evaluate"]
    assert (
        expertbank.evaluate(scans, classes=["CNV", "DME"], model=clone / "outputs/bank")
        .of()
        .accuracy
        > 0.8
    )

    edit(lambda params: params["frozen"].update({"oct_v1.2": params["tasks"].pop("oct_v1.2")}))
    call("dvc", "remove", "--outs", "data/oct.dvc")
    call("dvc", "gc", "--workspace", "--force")
    assert scan not in stored_bytes(clone).values()
    edit(lambda params: params["tasks"].pop("flows"))
    shutil.rmtree(clone / "outputs/experts/flows")
    assert sorted(repro()) == ["bank", "entries", "evaluate"]
    bank = json.loads((clone / "outputs/bank/bank.json").read_text())
    assert [each["task"]["name"] for each in bank["bank"]["experts"]] == [
        "cells",
        "lines",
        "oct_v1.2",
    ]
    assert [each["name"] for each in bank["bank"]["domains"]] == ["textures", "oct_v1.2"]

    call("dvc", "remote", "add", "--default", "store", f"s3://{bucket.name}/dvc")
    call("dvc", "remote", "modify", "store", "endpointurl", seaweed)
    call("dvc", "push")
    call("git", "add", "--all")
    call(*GIT, "commit", "--quiet", "--message", "Add a task")
    assert not [
        name
        for name in call("git", "ls-files", "data", "outputs").split()
        if name.endswith((".png", ".jpeg", ".safetensors"))
    ]
    call("git", "clone", "--quiet", "clone", "other", folder=".")
    call("dvc", "pull", folder="other")
    assert repro("other") == []
    assert json.loads(Path("other/outputs/bank/bank.json").read_text()) == bank
    stages = Path("other/dvc.yaml")
    stages.write_text(stages.read_text().replace(expertbank.__version__, "99.0"))
    assert {"expert@lines", "bank"} <= json.loads(
        call("dvc", "status", "--json", folder="other")
    ).keys()
    assert stored_bytes(home) == production
    assert not list(Path().glob("*/.expertbank"))


def test_a_stage_refuses_data_that_it_was_not_promised(clone, cli, tasks, tiny, monkeypatch):
    shutil.copytree(tasks["third"], clone / "data/third")
    edit(lambda params: params.update(settings=YAML().load(tiny)))
    edit(lambda params: params["tasks"].update(
        third={"source": "data/third", "digest": "0" * 64},
        table={"source": "data/third/labels.csv"},
    ))  # fmt: skip
    monkeypatch.chdir(clone)
    assert "not the expected 0000" in cli("stage", "expert", "third").err
    assert "not its images" in cli("stage", "expert", "table").err
    assert "99.0" in cli("stage", "--release", "99.0", "bank").err
    assert not Path("outputs").exists()


def test_the_video_stage_adds_its_choice_to_the_bank(clone, tiny):
    def small(params):
        params["tasks"] = {"lines": params["tasks"]["lines"]}
        params["settings"]["trunk"] = YAML().load(tiny)["trunk"]
        del params["videos"]  # A file without that key is as good as one with an empty map.

    edit(small)
    call("dvc", "repro", "expert@lines")
    edit(lambda params: params.update(videos={"lines": {"source": "data/synthetic/videos"}}))
    assert repro() == ["entries", "adaptify@lines", "bank", "evaluate"]
    assert repro() == []
    metrics = json.loads((clone / "outputs/metrics/videos/lines.json").read_text())
    assert metrics["video_changes/chosen"] < metrics["video_changes/main"] / 3
    assert list((clone / "outputs/videos/lines").glob("timeline-*.png"))
    video, bank = clone / "data/synthetic/videos/synthetic-0.avi", clone / "outputs/bank"
    steady, raw = (expertbank.predict(video, model=bank, per_frame=each) for each in (False, True))
    assert len(steady.segments) < len(raw.segments) / 2


def test_init_replaces_no_file_and_turns_usage_reports_off(clone, cli, monkeypatch):
    monkeypatch.chdir(clone)
    params = Path("params.yaml").read_text()
    assert cli("init", "--json").json == {
        "written": [],
        "kept": [".dvc", "dvc.yaml", "params.yaml"],
    }
    Path("dvc.yaml").write_text("stages: {}")
    assert cli("init").code == 2
    assert (Path("dvc.yaml").read_text(), Path("params.yaml").read_text()) == ("stages: {}", params)
    assert call("dvc", "config", "core.analytics", folder=".").strip() == "false"


def test_the_repositorys_stages_are_those_of_init_and_also_watch_the_code(clone):
    def read(folder, name):
        text = re.sub(r" *- src/.*\n", "", (folder / name).read_text())
        return YAML(typ="safe").load(text.replace("    deps:\n    outs:", "    outs:"))

    assert read(ROOT, "dvc.yaml") == read(clone, "dvc.yaml")
    assert read(ROOT, "params.yaml") == read(ROOT / "src/expertbank/api/project", "params.yaml")
