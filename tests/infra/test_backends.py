"""A backend rejects a pipeline with a field that it lacks. Each release's own schema says which."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

PARSE = """
import json, runpy, sys
from unittest.mock import Mock
from google.protobuf.json_format import ParseDict
spec = runpy.run_path("kfp/pipeline_spec/pipeline_spec_pb2.py")
sys.modules.update(dict.fromkeys(["kfp", "kfp.pipeline_spec", "pipeline_spec_pb2"], Mock()))  # Not the installed ones
pods = runpy.run_path("kfp/kubernetes/kubernetes_executor_config_pb2.py")
for pipeline, platform in json.load(sys.stdin):
    ParseDict(pipeline, spec["PipelineSpec"]())
    ParseDict(pipeline["deploymentSpec"], spec["PipelineDeploymentConfig"]())
    ParseDict(platform, spec["PlatformSpec"]())
    for executor in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
        ParseDict(executor, pods["KubernetesExecutorConfig"]())
"""


def accepts(schema, backend):
    Path("cluster.yaml").write_text(json.dumps({"backend": backend, "gpus": 1}))
    Path("compiled").mkdir(exist_ok=True)
    subprocess.run(
        [sys.executable, "-m", "expertbank.pipelines", "compiled", "cluster.yaml"], check=True
    )
    documents = [list(YAML(typ="safe").load_all(file)) for file in Path("compiled").iterdir()]
    command = [sys.executable, "-c", PARSE]
    done = subprocess.run(
        command,
        input=json.dumps(documents),
        cwd=schema,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 or "has no field named" in done.stderr, done.stderr
    return done.returncode == 0


@pytest.mark.parametrize(
    ("release", "too_new"),
    [
        ("2.15.2", "2.16"),
        ("2.16.1", "2.17"),
        ("2.17.3", "2.18"),
        ("2.18.2", None),
    ],
)
def test_each_release_knows_every_field_that_is_compiled_for_it(release, too_new):
    packages = [f"kfp-pipeline-spec=={release}", f"kfp-kubernetes=={release}"]
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--ignore-requires-python",
        "--target",
        "schema",
    ]
    subprocess.run([sys.executable, "-m", *install, *packages], check=True)
    assert accepts("schema", release) and accepts("schema", None)
    assert too_new is None or not accepts("schema", too_new)
