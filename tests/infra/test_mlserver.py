"""A version in MLServer, which is KServe's runtime for MLflow models."""

import base64
import json
import subprocess
import urllib.request
from pathlib import Path

import files
from forks import until
from servers import HOST, ROOT, Server, free_port, status

import expertbank
from expertbank.data import synthetic
from expertbank.registry.store import Registry

BIN = ROOT / "build/mlserver/bin"


def test_it_loads_and_answers_in_both_protocols(home, tasks, tmp_path):
    videos = synthetic.write_videos(Path("videos"), ("stripes", "dots", "clouds"), 2)
    expertbank.adaptify(tasks["first"], "first", videos=videos)
    registry = Registry()
    model = registry.artifacts(registry.get()).download("model", tmp_path)
    packages = [
        "--requirement",
        model / "requirements.txt",
        "mlserver>=1.7",
        "mlserver-mlflow>=1.7",
    ]
    subprocess.run([BIN / "pip", "install", "--quiet", *packages], check=True)

    scan = files.save(files.dicom(files.frames("dots", 1)[0], "RGB"), "scan.dcm")
    paths = [
        tasks["new"] / "second/checks/synthetic-0000.png",
        Path(scan),
        videos / "synthetic-0.avi",
    ]
    files.noise().save("stranger.png")
    paths.append(Path("stranger.png"))
    expected = [each.label or "" for each in expertbank.predict(paths)]
    assert expected[-1] == ""
    images = [base64.b64encode(path.read_bytes()).decode() for path in paths]
    ports = {f"MLSERVER_{kind}_PORT": str(free_port()) for kind in ("HTTP", "GRPC", "METRICS")}
    url = f"http://{HOST}:{ports['MLSERVER_HTTP_PORT']}"
    settings = {
        "MLSERVER_HOST": HOST, "MLSERVER_PARALLEL_WORKERS": "0", "MLSERVER_MODEL_NAME": "bank", "PYTHONPATH": "",
        "MLSERVER_MODEL_IMPLEMENTATION": "mlserver_mlflow.MLflowRuntime", "MLSERVER_MODEL_URI": str(model),
    }  # fmt: skip

    def post(path, body):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url + path, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    with Server([BIN / "mlserver", "start", model], url, tmp_path / "log", **settings, **ports):
        until(lambda: status(f"{url}/v2/models/bank/ready") == 200, 120)
        rows = post("/invocations", {"inputs": {"image": images}})["predictions"]
        tensor = {"name": "image", "shape": [4, 1], "datatype": "BYTES", "data": images}
        outputs = post("/v2/models/bank/infer", {"inputs": [tensor]})["outputs"]
    columns = {each["name"]: each["data"] for each in outputs}
    assert [row["label"] for row in rows] == columns["label"] == expected
    assert set(columns["version"]) == {3}
