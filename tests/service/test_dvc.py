"""DVC itself, in fresh copies of this repository."""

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
    for name in call("git", "ls-files", "-co", "--exclude-standard", folder=ROOT).splitlines():
        if (ROOT / name).exists():
            Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path("clone", name))
    edit(lambda params: params["settings"].update(SMALL))
    call("git", "init", "--quiet")
    call("git", "add", "--all")
    call(*GIT, "commit", "--quiet", "--message", "Begin")
    return Path("clone")


def test_a_bank_is_built_grown_frozen_and_shared(
    clone, real_data, bucket, seaweed, home, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    production = stored_bytes(home)
    assert sorted(repro()) == [
        "bank",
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
    edit(lambda params: params["tasks"].update(oct=entry))
    assert repro() == ["expert@oct", "bank", "evaluate"]
    assert (
        expertbank.evaluate(scans, classes=["CNV", "DME"], model=clone / "outputs/bank")
        .of()
        .accuracy
        > 0.8
    )

    edit(lambda params: params["frozen"].update(oct=params["tasks"].pop("oct")))
    call("dvc", "remove", "--outs", "data/oct.dvc")
    call("dvc", "gc", "--workspace", "--force")
    assert scan not in stored_bytes(clone).values()
    edit(lambda params: params["tasks"].pop("flows"))
    shutil.rmtree(clone / "outputs/experts/flows")
    assert repro() == ["bank", "evaluate"]
    bank = json.loads((clone / "outputs/bank/bank.json").read_text())
    assert [each["task"]["name"] for each in bank["bank"]["experts"]] == ["cells", "lines", "oct"]
    assert [each["name"] for each in bank["bank"]["domains"]] == ["textures", "oct"]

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
    assert not Path("outputs").exists()


def test_the_video_stage_adds_its_choice_to_the_bank(clone, tiny):
    def small(params):
        params["tasks"] = {"lines": params["tasks"]["lines"]}
        params["settings"]["trunk"] = YAML().load(tiny)["trunk"]
        del params["videos"]  # A file without that key is as good as one with an empty map.

    edit(small)
    call("dvc", "repro", "expert@lines")
    edit(lambda params: params.update(videos={"lines": {"source": "data/synthetic/videos"}}))
    assert repro() == ["adaptify@lines", "bank", "evaluate"]
    assert repro() == []
    metrics = json.loads((clone / "outputs/metrics/videos/lines.json").read_text())
    assert metrics["video_changes/chosen"] < metrics["video_changes/main"] / 3
    assert list((clone / "outputs/videos/lines").glob("timeline-*.png"))
    video, bank = clone / "data/synthetic/videos/synthetic-0.avi", clone / "outputs/bank"
    steady, raw = (expertbank.predict(video, model=bank, per_frame=each) for each in (False, True))
    assert len(steady.segments) < len(raw.segments) / 2
