import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from expertbank.cluster import Cluster
from expertbank.components.clean_up import clean_up
from expertbank.components.ingest import ingest as ingest_component
from expertbank.components.register_all import register_all
from expertbank.data import synthetic
from expertbank.errors import DataError, ExpertbankError, OutageError, UsageError
from expertbank.pipelines.graphs import graph_for
from expertbank.steps import failure
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.request import LearnRequest, Request, VideoRequest
from expertbank.steps.workspace import Workspace

PIPELINES = Path(__file__).parents[1] / "pipelines"


def test_a_failing_disk_names_no_file_in_a_steps_log():
    request = LearnRequest("source", "t", error_file="error.json")
    with (
        pytest.raises(SystemExit, match=r"^No such file or directory$"),
        failure.reported(LearnRequest, request.to_json()),
    ):
        Path("JaneRoe.png").read_bytes()
    assert "JaneRoe" in str(failure.recover("error.json"))


@pytest.mark.parametrize("kind", [ExpertbankError, UsageError, DataError, OutageError, KeyError])
def test_a_message_stays_out_of_a_steps_log_unless_it_is_declared_safe(kind):
    name = "Jane" + "Roe"  # A traceback quotes this file's lines.
    with pytest.raises(SystemExit) as log, failure.reported_to("error.json"):
        raise kind(f"{name} is missing")
    assert kind.__name__ in str(log.value) and name not in str(log.value)
    recovered = failure.recover("error.json")
    assert name in str(recovered) and name not in recovered.anonymous


def test_a_tree_of_patients_with_classes_keeps_their_ids_out_of_a_steps_log():
    for patient in ("MRN Roe", "MRN Doe"):
        synthetic.write_task(Path("tree", patient), ("dots", "mesh"), 1)
    request = LearnRequest("tree", "t", error_file="error.json")
    with (
        pytest.raises(SystemExit) as log,
        failure.reported(LearnRequest, request.to_json()) as asked,
    ):
        ingest(asked, Workspace("work"))
    assert "--classes" in str(log.value) and "MRN" not in str(log.value)
    assert "MRN Roe" in str(failure.recover("error.json"))


def test_a_table_without_labels_is_refused_across_steps_with_its_columns():
    Path("t.csv").write_text("Bild,Befund\na.png,x\n")
    with pytest.raises(SystemExit), failure.reported_to("error.json"):
        ingest(LearnRequest("t.csv", "t"), Workspace("work"))
    error = failure.recover("error.json")
    assert isinstance(error, DataError) and "Befund" in str(error)


def test_the_documented_requests_are_understood():
    task = '"source": "s3://bucket/retina", "task": "retina"'
    video = f'{{{task}, "adaptation": {{"auxiliaries": ["head"]}}}}'
    assert LearnRequest.from_json(f"{{{task}}}") == LearnRequest("s3://bucket/retina", "retina")
    assert VideoRequest.from_json(video) == VideoRequest("s3://bucket/retina", "retina")
    assert Request.from_json(video).task == "retina"


def test_a_request_survives_the_journey():
    request = LearnRequest("/kfp-workspace/python3/{{$.x}}", "Ödem 1", classes=("a,b",))
    assert LearnRequest.from_json(request.to_json()) == request


def test_the_compiled_pipelines_are_current(tmp_path):
    subprocess.run([sys.executable, "-m", "expertbank.pipelines", tmp_path], check=True)
    compiled, committed = (
        {file.name: list(YAML(typ="safe").load_all(file)) for file in folder.glob("*.yaml")}
        for folder in (tmp_path, PIPELINES)
    )
    assert compiled == committed, "Run 'make pipelines'."


@pytest.mark.slow
def test_a_backfill_of_many_tasks_fits_in_one_argument_and_cannot_be_changed_on_its_way():
    names = tuple(f"site-{number}" for number in range(200))
    requests = [
        LearnRequest(f"s3://landing/{name}", name, earlier=names[:place], error_file=f"{name}.json")
        for place, name in enumerate(names)
    ]
    _, arguments = graph_for(requests, Cluster())
    assert 2 * len(json.dumps(arguments)) < 131_072
    assert LearnRequest.from_json(arguments["requests"][-1]) == requests[-1]
    Path(requests[0].own_file).write_text(requests[1].to_json())
    with pytest.raises(UsageError):
        LearnRequest.from_json(arguments["requests"][0])


def test_an_uploaded_pipeline_refuses_a_registry_that_would_end_with_its_pod(monkeypatch):
    spec, _ = YAML(typ="safe").load_all(PIPELINES / "learn.yaml")
    container = spec["deploymentSpec"]["executors"]["exec-ingest"]["container"]
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], variable["value"])
    with pytest.raises(SystemExit, match="MLFLOW_TRACKING_URI"):
        ingest_component.python_func('{"source": "s3://bucket/t", "task": "t"}', ".")


def test_a_step_that_is_retried_after_its_run_has_ended_fails_and_says_why():
    (work := Workspace.of("volume", "t")).dataset.mkdir(parents=True)
    clean_up.python_func("volume")
    assert not work.folder.exists()
    with pytest.raises(SystemExit, match="Clone run"):
        register_all.python_func([LearnRequest("source", "t").to_json()], "volume", "id", None)


def test_decoders_follow_a_limit_on_cores():
    script = "from expertbank import parallel; import threading, time\n"
    script += "print(len(set(parallel.map_ahead(lambda _: time.sleep(0.01) or threading.get_ident(), range(9)))))"
    environment = os.environ | {
        "LOKY_MAX_CPU_COUNT": "1"
    }  # loky reads this as it does a pod's quota.
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"1\n"


def printed_by(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr == b""
    return done.stdout.decode().strip()


def test_the_steps_that_read_and_train_do_not_wait_for_mlflow_or_triton():
    script = """
import sys
from expertbank.steps import failure, pod
with failure.reported_to(None):
    from expertbank.steps.learn import embed, ingest, plan, train, validate
    import timm
print([name for name in ("mlflow", "triton") if sys.modules.get(name)])
"""
    assert printed_by(script) == "[]"


def test_triton_is_not_hidden_from_a_torch_that_has_already_found_it():
    script = """
import sys, torch
from expertbank import garbage
garbage.collect_rarely()
print(sys.modules.get("triton", "not imported") is None)
"""
    assert printed_by(script) == "False"
