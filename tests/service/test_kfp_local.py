"""The compiled graphs under KFP's local runner, with a process for each step."""

import shutil
from pathlib import Path

import commands
import pytest

import expertbank
from expertbank.data import synthetic


def test_refused_data_is_named_to_the_user_and_not_in_the_steps_logs(tasks, scratch_root):
    shutil.copytree(tasks["third"], "task")
    Path("task/mesh/JaneRoe.png").write_bytes(b"")
    result = commands.run("learn", "task", "--task", "t", "--runner", "kfp-local")
    shown, _, message = result.err.rpartition("error: ")
    logs = Path("expertbank-reports/t-kfp.log").read_text()
    assert shown.splitlines()[1:] == ["Reading files (161)", "Validating"]
    assert "Executing task" in logs
    assert (result.code, result.out) == (2, "")
    assert "mesh/JaneRoe.png" in message
    assert "row 1" in logs
    assert "JaneRoe" not in logs
    assert "Traceback" not in logs
    assert not Path(".expertbank").exists()
    assert not list(scratch_root.glob("expertbank-*"))


@pytest.mark.long
def test_kfp_fans_out_over_auxiliary_models_on_a_task_of_videos(tiny, scratch_root):
    source = synthetic.write_videos(Path("source"), ("stripes", "dots", "clouds"), 7)
    settings = tiny.with_name("video.yaml")
    settings.write_text(
        tiny.read_text()
        + "adaptify: {buffer: 3, beta: [1, 0.5], learning_rate: 0.01, momentum: 0, guard: 12, weights: {test_resnet: trunk.safetensors}}\n"
    )
    expertbank.learn(source, "t", settings=settings)
    shutil.copytree(".expertbank", "other")
    options = ("--task", "t", "--aux", "head", "test_resnet", "--settings", settings, "--json")
    result = commands.run("adaptify", source, *options, "--runner", "kfp-local")
    assert result.code == 0, result.err
    assert not list(scratch_root.glob("expertbank-*"))
    local = expertbank.adaptify(
        source, "t", aux=["head", "test_resnet"], settings=settings, home="other", report="local"
    )
    assert {row["name"]: row["validation_score"] for row in result.json["rows"]} == {
        row.name: row.validation_score for row in local.rows
    }
    assert len(local.row("adaptify/test_resnet").attempts) == 2
