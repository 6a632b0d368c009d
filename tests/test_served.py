import base64
import json
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import files
import mlflow
import pandas as pd
import pytest
import servers
import torch
from mlflow import MlflowException
from pytest import approx

import expertbank
from expertbank.bank import images
from expertbank.bank.bank import Bank
from expertbank.data import limits

FIELDS = ["label", "nearest", "task", "unknown"]


@pytest.fixture(scope="module")
def model(learned_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{learned_home}/mlflow.db")
        patch.setattr("sys.path", list(sys.path))
        return mlflow.pyfunc.load_model("models:/expertbank@champion")


@pytest.fixture(scope="module")
def post(learned_home, tmp_path_factory):
    port = servers.free_port()
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/expertbank@champion",
        "--env-manager",
        "local",
        "--host",
        servers.HOST,
        "--port",
        port,
    ]
    url = f"http://{servers.HOST}:{port}"

    def send(body):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{url}/invocations", json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as response:
            return json.load(response, parse_constant=pytest.fail)["predictions"]

    log = tmp_path_factory.mktemp("serve") / "log"
    uri = f"sqlite:///{learned_home}/mlflow.db"
    with servers.Server(command, url, log, "/ping", MLFLOW_TRACKING_URI=uri, HF_HUB_OFFLINE="1"):
        yield send


def assert_agree(rows, expected):
    assert [[row[f] for f in FIELDS] for row in rows] == [
        [getattr(e, f) for f in FIELDS] for e in expected
    ]
    assert [row["confidence"] for row in rows] == approx([e.confidence for e in expected], abs=1e-4)


@pytest.mark.parametrize("continuum", [False, True])
def test_the_served_model_agrees_with_predict(model, post, learned_home, tasks, continuum):
    files.noise().save("stranger.png")
    expected = expertbank.predict(
        [tasks["new"], "stranger.png"], continuum=continuum, home=learned_home
    )
    table = pd.DataFrame({"image": [Path(each.path).read_bytes() for each in expected]})
    if continuum:
        table["continuum"] = [Path(each.path).parent.name or None for each in expected]
    assert expected[-1].label is None
    assert_agree(model.predict(table).to_dict("records"), expected)

    table["image"] = [base64.b64encode(data).decode() for data in table.image]
    assert_agree(post({"dataframe_records": json.loads(table.to_json(orient="records"))}), expected)


def test_the_router_and_the_task_are_parameters(post, learned_home, tasks):
    for options in ({"router": "noise-region"}, {"task": "second"}):
        expected = expertbank.predict(tasks["new"], home=learned_home, **options)
        encoded = [base64.b64encode(Path(each.path).read_bytes()).decode() for each in expected]
        assert_agree(post({"inputs": {"image": encoded}, "params": options}), expected)


def test_a_video_gets_a_row_a_frame(model, learned_home, tasks):
    video = files.video("clip.mkv", files.frames("dots", 4))
    still = tasks["new"] / "first/dots/synthetic-0000.png"
    rows = model.predict(pd.DataFrame({"image": [still.read_bytes(), video.read_bytes()]}))
    assert list(zip(rows.row, rows.frame, strict=True)) == [
        (0, None),
        (1, 0),
        (1, 1),
        (1, 2),
        (1, 3),
    ]
    assert_agree(rows.to_dict("records"), expertbank.predict([still, video], home=learned_home))


def test_it_never_opens_what_a_request_names(model, post, tmp_path, tasks):
    image = tasks["new"] / "first/dots/synthetic-0000.png"
    video = files.video(tmp_path / "clip.ts", files.frames("dots", 4), "mpeg2video", "yuv420p")
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile:{video}\n#EXT-X-ENDLIST\n"
    for text in (str(image), image.as_uri(), playlist, "ffconcat version 1.0\nfile clip.ts\n"):
        with pytest.raises(MlflowException, match="row 0 is not an image"):
            model.predict(pd.DataFrame({"image": [text.encode()]}))
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post({"dataframe_records": [{"image": text}]})
        assert refusal.value.code == 400


def test_a_request_has_a_limit(model):
    with pytest.raises(MlflowException, match="may hold 10,000"):
        model.predict(pd.DataFrame({"image": [b""] * (limits.REQUEST_IMAGES + 1)}))


@pytest.mark.parametrize("limit", ["REQUEST_IMAGES", "REQUEST_IMAGE_PIXELS", "REQUEST_PIXELS"])
def test_a_costly_request_is_refused_before_any_of_it_is_decoded(model, monkeypatch, limit):
    clip = files.video("v.mkv", files.frames("dots", 4)).read_bytes()
    needed = {"REQUEST_IMAGES": 8, "REQUEST_IMAGE_PIXELS": 32**2, "REQUEST_PIXELS": 8 * 32**2}[
        limit
    ]
    monkeypatch.setattr(limits, limit, needed)
    request = pd.DataFrame({"image": [clip, clip]})
    assert len(model.predict(request)) == 8
    monkeypatch.setattr(limits, limit, needed - 1)
    monkeypatch.delattr("expertbank.data.decoding.media.read")
    with pytest.raises(MlflowException, match=f"may hold {needed - 1:,}"):
        model.predict(request)


def test_a_lack_of_memory_is_the_servers_fault(model, monkeypatch, tasks):
    monkeypatch.setattr("PIL.ImageOps.exif_transpose", lambda *_, **__: bytearray(2**60))
    image = (tasks["new"] / "first/dots/synthetic-0000.png").read_bytes()
    with pytest.raises(MlflowException, match="not enough memory") as failure:
        model.predict(pd.DataFrame({"image": [image]}))
    assert failure.value.get_http_status_code() == 503


def test_requests_that_overlap_take_turns_on_a_gpu(model, monkeypatch, tasks):
    inside, crowded = [], []

    def watched(bank, pixels):
        inside.append(None)
        time.sleep(0.02)
        crowded.append(len(inside) > 1)
        inside.pop()
        return torch.ones(len(pixels), width)

    width = model._model_impl.bank.trunk.width
    monkeypatch.setattr(Bank, "embed", watched)
    monkeypatch.setattr(images, "device", lambda: torch.device("cuda"))
    request = pd.DataFrame(
        {"image": [(tasks["new"] / "first/dots/synthetic-0000.png").read_bytes()]}
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.predict, [request] * 4))
    assert crowded == [False] * 4
