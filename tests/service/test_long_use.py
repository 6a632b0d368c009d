"""Stores that are copied, read-only, erased and pruned, and a server that follows the champion."""

import base64
import json
import os
import shutil
import signal
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import forks
import pytest
import requests
import servers
from forks import Fork, until
from tasks import stored_bytes

import expertbank
from expertbank.registry.store import Registry

ITS_OWN_STORE = "sqlite:///.expertbank/mlflow.db"


def mlflow(*arguments, folder="."):
    environment = os.environ | {"MLFLOW_TRACKING_URI": ITS_OWN_STORE}
    command = [servers.BIN / "mlflow", *arguments]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def test_mlflows_own_commands_stay_within_a_copied_or_moved_store(home, tasks):
    registry = Registry()
    registry.client.delete_run(registry.get(1).run_id)
    registry.client.delete_model_version("expertbank", "1")
    original = stored_bytes(home)
    copy = shutil.copytree(home, Path("copy/.expertbank"))
    mlflow("gc", "--backend-store-uri", ITS_OWN_STORE, folder="copy")
    assert stored_bytes(home) == original
    assert len(list(copy.glob("artifacts/*/artifacts/model"))) == 1

    Path("copy").rename("moved")
    mlflow(
        "artifacts", "download", "-u", "models:/expertbank@champion", "-d", "got", folder="moved"
    )
    assert expertbank.predict(tasks["new"], model="moved/got") == expertbank.predict(tasks["new"])


def test_a_read_only_copy_predicts_and_says_why_it_cannot_learn(learning, tasks, learned_home):
    home = shutil.copytree(learned_home, Path("moved-from"))
    expertbank.history(home=home)
    home = home.rename(".expertbank")
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    for command in (["predict", tasks["new"]], ["status"], ["report"]):
        assert (result := forks.run(*command, as_user=True)).code == 0, result.err
    for command in (learning("third", Registry()), ["rollback"], ["prune", "--keep", 0]):
        result = forks.run(*command, as_user=True)
        assert (result.code, "read-only" in result.err, "Reading" in result.err) == (2, True, False)


@pytest.mark.parametrize("closed", ["mlflow.db", "artifacts", "**/bank.json", "**/expert-*"])
def test_a_file_that_may_not_be_read_is_not_called_damaged(home, tasks, closed):
    expertbank.history()
    for path in home.glob(closed):
        path.chmod(0)
    result = forks.run("predict", tasks["new"], as_user=True)
    assert (result.code, "no permission" in result.err) == (1, True), result.err


@pytest.mark.long
def test_erasing_and_pruning_reach_a_servers_files(on_server, seaweed, learning, tasks):
    for task in ("first", "second"):
        forks.run(*learning(task, on_server))
    killed = forks.run(
        *learning("third", on_server), kill_at="mlflow:MlflowClient.create_model_version"
    )
    assert killed.code == -signal.SIGKILL
    bucket, options = servers.Bucket(seaweed, "expertbank", exists=True), {"bank": on_server.name}

    def experts():
        pages = bucket.client.get_paginator("list_objects_v2").paginate(
            Bucket="expertbank", Prefix=f"artifacts/{on_server.experiment()}/"
        )
        names = (each["Key"].rpartition("/")[2] for page in pages for each in page["Contents"])
        return sorted(name for name in names if name.startswith("expert-"))

    assert (len(experts()), len(set(experts()))) == (6, 3)
    erasure = expertbank.erase("second", yes=True, **options)
    assert (erasure.versions, len(erasure.runs), len(experts()), len(set(experts()))) == (
        [2],
        1,
        2,
        1,
    )
    assert expertbank.prune(1, yes=True, **options).freed_bytes > 0
    assert len(experts()) == 1
    assert {each.task for each in expertbank.predict(tasks["new"], **options)} == {"first"}
    assert "first, test" in Path(expertbank.report(2, **options)).read_text()


def test_a_server_follows_the_champion_and_never_answers_with_an_erased_task(learned_home, tasks):
    url = f"http://{servers.HOST}:{(port := servers.free_port())}"
    image = base64.b64encode((tasks["new"] / "second/checks/synthetic-0000.png").read_bytes())
    body = json.dumps({"dataframe_records": [{"image": image.decode()}]}).encode()

    def ask(_=None):
        request = urllib.request.Request(
            f"{url}/invocations", body, {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as response:
            (answer,) = json.load(response)["predictions"]
        return answer["version"], answer["task"]

    server = Fork("serve", "--port", port, "--interval", 0.1).said("no version to answer with")
    until(lambda: servers.status(f"{url}/version") == 200)
    assert servers.status(f"{url}/ping") == 503
    Path(shutil.copytree(learned_home, "arriving")).rename(".expertbank")
    until(lambda: servers.status(f"{url}/ping") == 200)
    assert ask() == (2, "second")

    # The usual form of request is read without MLflow's parser, and gets the same answers.
    rows = [{"image": image.decode(), "continuum": 7}, {"image": image.decode(), "continuum": None}]
    table = {"columns": list(rows[0]), "data": [list(each.values()) for each in rows]}
    for params, code in (({"task": "first"}, 200), ({"router": "none"}, 400), ({"task": []}, 400)):
        usual, other = (
            requests.post(f"{url}/invocations", json=form | {"params": params})
            for form in ({"dataframe_records": rows}, {"dataframe_split": table})
        )
        assert usual.status_code == other.status_code == code
        assert usual.json().get("predictions") == other.json().get("predictions")
    for faulty in ([{"image": "not base64"}], [{"image": 3}], [{"scan": ""}], [3], []):
        answer = requests.post(f"{url}/invocations", json={"dataframe_records": faulty})
        assert answer.status_code == 400, faulty

    with ThreadPoolExecutor(5) as pool:
        erasing, answers = pool.submit(expertbank.erase, "second", yes=True), set()
        while not erasing.done():
            answers |= set(pool.map(ask, range(4)))
    server.said("version 3")
    assert answers <= {(2, "second"), (3, "first")} and ask() == (3, "first")
    expertbank.erase("first", yes=True)
    until(lambda: servers.status(f"{url}/ping") == 503)
    server.process.terminate()
    assert server.finish().code == 0


def test_a_watcher_does_not_bring_back_what_was_retired_or_erased(home, tasks, tiny, cli):
    shutil.copytree(tasks["third"], "landing/third")
    marker, results = Path("landing/third/_SUCCESS"), Path("landing/_results/expertbank")

    def look():
        return [each.state for each in expertbank.watch("landing", once=True, settings=tiny)]

    marker.touch()
    assert look() == ["learned"]
    expertbank.retire("third")
    assert [look(), look()] == [["retired"], []]
    expertbank.rollback()
    assert look() == ["learned"]
    expertbank.erase("third", yes=True)
    assert (look(), (results / "third.html").exists()) == (["erased"], False)
    (results / "third.json").unlink()
    assert look() == ["erased"]
    marker.touch()
    assert look() == ["erased"]

    Path("landing/third/mesh/synthetic-0000.png").unlink()
    marker.touch()
    assert (look(), expertbank.status().tasks) == (["learned"], ["first", "second", "third"])


def test_a_gpu_that_cannot_compute_is_passed_over(learning, tasks):
    script = "import torch; torch.cuda.is_available = lambda: True; import expertbank.__main__"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    for command, code in ((learning("first", Registry()), 0), (["doctor"], 1)):
        arguments = [servers.BIN / "python", "-c", script, *command]
        done = subprocess.run(
            arguments, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == code, done.stderr
    assert "cannot compute" in done.stdout


def test_a_folder_comes_back_from_a_server_whole_and_its_empty_files_have_a_size(on_server):
    for number, name in enumerate(["empty", "top.txt", *(f"a/b c/{n}.py" for n in range(30))]):
        Path("sent", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sent", name).write_bytes(b"x" * number)
    artifacts = on_server.artifacts(on_server.client.create_run(on_server.experiment()))
    artifacts.upload(Path("sent"), "model")
    assert artifacts.size("model") == sum(range(32))
    sent, back = (
        {file.relative_to(folder): data for file, data in stored_bytes(folder).items()}
        for folder in (Path("sent"), artifacts.download("model", Path("back")))
    )
    assert back == sent
