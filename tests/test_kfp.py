import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from expertbank.data import synthetic
from expertbank.errors import DataError, ExpertbankError, OutageError, UsageError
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
