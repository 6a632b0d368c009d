import shutil
import subprocess
import sys
from pathlib import Path

import commands
import pytest
from ruamel.yaml import YAML

import expertbank
from expertbank.steps import failure
from expertbank.steps.request import Request

PIPELINES = Path(__file__).parents[1] / "pipelines"


def test_kfp_gives_the_same_predictions_as_the_default_runner(home, tasks, tiny, scratch_root):
    shutil.copytree(home, "other")
    source = shutil.copytree(tasks["third"], "python3 {{$}}")  # KFP rewrites both, if it sees them.
    options = ("--task", "third", "--settings", tiny, "--json")
    result = commands.run("learn", source, *options, "--runner", "kfp-local")
    assert result.code == 0, result.err
    assert (result.json["verdict"], result.json["version"]) == ("passed", 3)
    assert not list(scratch_root.glob("expertbank-*"))

    expertbank.learn(source, "third", settings=tiny, home="other")
    assert expertbank.predict(tasks["new"]) == expertbank.predict(tasks["new"], home="other")


def test_refused_data_is_named_to_the_user_and_not_in_the_steps_logs(tasks, scratch_root):
    shutil.copytree(tasks["third"], "task")
    Path("task/mesh/JaneRoe.png").write_bytes(b"")
    result = commands.run("learn", "task", "--task", "t", "--runner", "kfp-local")
    logs, _, message = result.err.rpartition("error: ")
    assert (result.code, result.out) == (2, "")
    assert "mesh/JaneRoe.png" in message
    assert "row 1" in logs
    assert "JaneRoe" not in logs
    assert "Traceback" not in logs
    assert not Path(".expertbank").exists()
    assert not list(scratch_root.glob("expertbank-*"))


def test_a_failing_disk_names_no_file_in_a_steps_log():
    request = Request("source", "t", error_file="error.json")
    with (
        pytest.raises(SystemExit, match=r"^No such file or directory$"),
        failure.reported(request.to_json()),
    ):
        Path("JaneRoe.png").read_bytes()
    assert "JaneRoe" in str(failure.recover("error.json"))


def test_a_request_survives_the_journey():
    request = Request("/kfp-workspace/python3/{{$.x}}", "Ödem 1", ("a,b",))
    assert Request.from_json(request.to_json()) == request


def test_the_compiled_pipelines_are_current(tmp_path):
    subprocess.run([sys.executable, "-m", "expertbank.pipelines", tmp_path], check=True)
    compiled, committed = (
        {file.name: list(YAML(typ="safe").load_all(file)) for file in folder.glob("*.yaml")}
        for folder in (tmp_path, PIPELINES)
    )
    assert compiled == committed, "Run 'make pipelines'."
