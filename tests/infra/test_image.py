"""The image that tests/infra/prepare.sh built."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from kfp import components, local
from kfp.local import subprocess_task_handler as handler
from servers import ROOT

import expertbank

BUILDAH = ["buildah"]


@pytest.fixture(scope="module")
def container():
    name = subprocess.check_output(
        [*BUILDAH, "from", "--pull-never", "localhost/expertbank:test"], text=True
    ).strip()
    yield name
    subprocess.run([*BUILDAH, "rm", name], check=True)


def inside(container, *options):
    return [*BUILDAH, "run", "--isolation", "chroot", *options, container, "--"]


def test_it_does_not_run_as_root_and_holds_no_source_or_data(container):
    script = "id -u; ls /source /tmp/.cache 2>/dev/null; expertbank --version"
    printed = subprocess.check_output([*inside(container), "sh", "-c", script], text=True)
    assert printed.split() == ["10001", "expertbank", expertbank.__version__]


def test_the_compiled_pipeline_runs_inside_it_with_no_download(container, tasks, monkeypatch):
    previous = os.umask(0)  # The image's user writes where the runner makes folders.
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o777)
        subprocess.run(["cp", "-r", tasks["third"], f"{shared}/task"], check=True)
        prefix, run = (
            inside(container, "--volume", f"{shared}:{shared}"),
            handler.run_local_subprocess,
        )
        monkeypatch.setattr(handler, "replace_python_executable", lambda command, _: command)
        monkeypatch.setattr(
            handler,
            "run_local_subprocess",
            lambda full_command, env_vars: run(prefix + full_command),
        )
        Path(shared, "workspace").mkdir()
        local.init(
            local.SubprocessRunner(use_venv=False), f"{shared}/artifacts", f"{shared}/workspace"
        )
        request = {"source": f"{shared}/task", "task": "third", "home": f"{shared}/home"}
        components.load_component_from_file(str(ROOT / "pipelines/learn.yaml"))(
            request=json.dumps(request)
        )
        os.umask(previous)

        (version,) = expertbank.history(home=f"{shared}/home")
        assert (version.aliases, len(version.git_commit)) == (["champion"], 40)
        assert expertbank.evaluate(tasks["third"], home=f"{shared}/home").of().accuracy > 0.9
