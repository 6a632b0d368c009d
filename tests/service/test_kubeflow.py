import json
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import forks
import pytest
from forks import Fork
from kfp import local
from kubeflow import TOKEN, Kubeflow
from tasks import of_two_sides

import expertbank
from expertbank.api.options import learn_request
from expertbank.cluster import Cluster
from expertbank.pipelines.graphs import graph_for
from expertbank.settings import Settings, TrunkSettings
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.learn.plan import plan
from expertbank.steps.workspace import Workspace


@pytest.fixture
def kubeflow(tmp_path, monkeypatch):
    monkeypatch.setenv("KFP_TOKEN", TOKEN)
    with Kubeflow(tmp_path / "kubeflow") as server:
        yield server
        server.shutdown()


@pytest.fixture
def options(kubeflow, on_server, seaweed, tiny):
    """These pods are on this machine, so the cluster file may give them loopback addresses."""
    cluster = {"tracking_uri": on_server.uri, "s3_endpoint": seaweed, "gpus": 1, "retries": 0}
    Path("cluster.yaml").write_text(json.dumps(cluster))
    return (
        "--runner", "kfp", "--cluster", "cluster.yaml", "--kfp-host", kubeflow.url, "--namespace", "team",
        "--experiment", "retina", "--image", "python-team:7", "--settings", tiny, "--bank", on_server.name, "--json",
    )  # fmt: skip


def test_a_watcher_submits_once_across_a_restart_and_the_runs_are_linked(
    kubeflow, on_server, bucket, tasks, options
):
    bucket.upload(tasks["first"], "landing/first")
    bucket.put("landing/first/_SUCCESS")
    command = ("watch", f"s3://{bucket.name}/landing", "--interval", 0.2, *options)
    Fork(*command).said("Running at").process.kill()
    (record,) = Fork(*command).said('"state"').lines()
    assert record["state"] == "learned", record

    (run,), (experiment,) = kubeflow.runs, kubeflow.experiments
    assert (experiment.display_name, experiment.namespace) == ("retina", "team")
    executors = run.pipeline_spec["pipeline_spec"]["deploymentSpec"]["executors"]
    assert {each["container"]["image"] for each in executors.values()} == {"python-team:7"}
    assert "accelerator" in executors["exec-embed"]["container"]["resources"]
    assert "test-secret" not in json.dumps(run.to_dict(), default=str)

    version = on_server.get()
    tags = on_server.client.get_run(version.run_id).data.tags
    assert tags["kfp.run_url"] == f"{kubeflow.url}/#/runs/details/{run.run_id}"
    (page,) = kubeflow.folder.rglob("mlflow_run")
    assert (
        f"({on_server.uri}/#/experiments/{on_server.experiment()}/runs/{version.run_id})"
        in page.read_text()
    )
    assert b"Accepted" in bucket.get(f"landing/_results/{on_server.name}/first.html")
    artifacts = [file for file in (kubeflow.folder / run.run_id).rglob("*") if file.is_file()]
    assert not [file for file in artifacts if b"synthetic-0" in file.read_bytes()]
    tensors = {
        file.stem.partition("-")[0]
        for file in artifacts
        if file.suffix in (".safetensors", ".bin", ".parquet")
    }
    assert tensors == {"trunk", "expert"}


def test_refused_data_comes_back_from_the_cluster(kubeflow, bucket, tasks, options):
    source = bucket.upload(tasks["third"], "in/third")
    bucket.put("in/third/mesh/JaneRoe.png")
    result = forks.run("learn", source, "--task", "third", *options)
    assert (result.code, result.out) == (2, "")
    assert "mesh/JaneRoe.png" in result.err and "expertbank-reports/third.html" in result.err
    assert "JaneRoe" in Path("expertbank-reports/third.html").read_text()
    assert "JaneRoe" not in next(kubeflow.folder.rglob("log")).read_text()
    assert "Contents" not in bucket.client.list_objects_v2(Bucket=bucket.name, Prefix="in/.")


def test_what_pods_cannot_reach_is_refused(kubeflow, cli, tasks, options, monkeypatch):
    def refusal(source="s3://landing/task"):
        result = cli("learn", source, "--task", "t", *options)
        assert result.code == 2
        return result.err

    assert f"Pods cannot reach {tasks['first']}" in refusal(tasks["first"])
    with monkeypatch.context() as patch:
        patch.setenv("KFP_TOKEN", "another")
        assert "401" in refusal()
        patch.setenv("EXPERTBANK_LOCK", "locks")
        assert "cannot reach the bank's lock" in refusal()
    Path("cluster.yaml").write_text("")
    assert "Pods cannot reach http://127.0.0.1" in refusal()
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert "Pods cannot reach the registry" in refusal()
    assert not kubeflow.runs


@pytest.fixture
def submit(cli, bucket, options, monkeypatch):
    monkeypatch.setattr("expertbank.api.runners.kubeflow.submission.POLL_SECONDS", 0.05)

    def run(**changes):
        Path("cluster.yaml").write_text(
            json.dumps(json.loads(Path("cluster.yaml").read_text()) | changes)
        )
        return cli("learn", f"s3://{bucket.name}/task", "--task", "t", *options)

    return run


@pytest.mark.parametrize(
    ("release", "fields", "runs"),
    [
        ("unknown", [], 3),
        ("2.15.0", [], 3),
        ("2.17.1", ["securityContext", "activeDeadlineSeconds"], 3),
        ("2.18.0", ["securityContext", "activeDeadlineSeconds", '"policy"'], 1),
    ],
)
def test_a_run_suits_its_backend_and_is_repeated_where_that_cannot_retry(
    kubeflow, submit, release, fields, runs
):
    kubeflow.health, kubeflow.fates = {"tag_name": release, "multi_user": True}, ["FAILED"] * 3
    result = submit(retries=2)
    assert (result.code, len(kubeflow.runs), "/#/" in result.err) == (1, runs, False)
    spec = json.dumps(kubeflow.runs[0].pipeline_spec)
    assert [
        f for f in ("securityContext", "activeDeadlineSeconds", '"policy"') if f in spec
    ] == fields
    assert '"backoffMaxDuration": "604800s"' in spec and "ReadWriteOnce" in spec


def test_a_run_that_never_gets_its_volume_is_ended(kubeflow, submit):
    kubeflow.fates = ["PENDING"]
    result = submit(start_minutes=0.002)
    assert (result.code, "volume" in result.err, kubeflow.runs[0].state) == (1, True, "CANCELED")


def test_a_rejected_pipeline_gives_the_servers_reason_and_counts_as_a_failure(
    kubeflow, bucket, cli, options
):
    kubeflow.fates = [{"message": 'unknown field "securityContext"'}]
    bucket.put("landing/t/_SUCCESS")
    (record,) = cli("watch", f"s3://{bucket.name}/landing", "--once", *options).lines
    assert (record["failures"], "securityContext" in record["reasons"][0]) == (1, True)


def test_the_doctor_and_a_run_refuse_a_backend_that_will_not_do(kubeflow, submit, on_server):
    def failed():
        cluster = replace(Cluster.read("cluster.yaml"), host=kubeflow.url, namespace="team")
        checks = expertbank.doctor(cluster=cluster, bank=on_server.name, settings=settings)
        return [each.finding for each in checks if not each.passed]

    settings = Settings(trunk=TrunkSettings(weights=__file__))
    assert failed() == []
    for health, cause in (
        ({"tag_name": "2.5.0", "multi_user": True}, "Upgrade"),
        ({"tag_name": "2.17.0"}, "standalone"),
    ):
        kubeflow.health = health
        (finding,) = failed()
        assert cause in finding and finding in submit().err
    assert not kubeflow.runs


def test_a_host_that_never_answers_is_an_outage(on_server, cli, options, monkeypatch):
    monkeypatch.setattr("expertbank.api.runners.kubeflow.backend.TIMEOUT_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = cli("learn", "s3://landing/task", "--task", "t", *options, "--kfp-host", host)
    assert (result.code, f"Cannot reach Kubeflow at {host}" in result.err) == (1, True)


@pytest.mark.long
def test_a_backfill_trains_side_by_side_in_shards_and_registers_once(tiny, tmp_path, monkeypatch):
    sources, settings = of_two_sides(tmp_path, tiny)
    Path("sharded.yaml").write_text(settings.read_text() + "data: {images_per_shard: 100}\n")
    Path("policy.yaml").write_text("{min_skill: -1, min_separation: -100}")
    monkeypatch.setenv("EXPERTBANK_POLICY", "policy.yaml")
    named = [f"{task}={source}" for task, source in sources.items()]
    result = forks.run(
        "backfill", *named, "--settings", "sharded.yaml", "--runner", "kfp-local", "--json"
    )
    assert result.code == 0, result.err
    assert (result.json["version"], result.json["tasks"]) == (1, ["a", "b"])
    assert "part 2 of 2" in result.err
    assert not list((tmp_path / "tmp").glob("expertbank-*"))
    expertbank.backfill(sources, settings="sharded.yaml", home="in-process")
    images = list(sources.values())
    assert expertbank.predict(images) == expertbank.predict(images, home="in-process")


@pytest.mark.long
def test_kfp_gives_the_default_runners_bank_and_its_cache_follows_content(
    tasks, tiny, tmp_path, capsys
):
    def trains(bank):
        Path("workspace").mkdir()
        local.init(
            local.SubprocessRunner(use_venv=False),
            "artifacts",
            str(tmp_path / "workspace"),
            enable_caching=True,
        )
        graph, arguments = graph_for([learn_request(source, "t", settings=tiny, bank=bank)], None)
        graph(**arguments)
        assert expertbank.status(bank=bank).digests == {"t": expertbank.validate(source).digest}
        return "Training the expert" in capsys.readouterr().out

    source = shutil.copytree(tasks["third"], "python3 {{$}}")  # KFP rewrites both, if it sees them.
    assert [trains("one"), trains("two")] == [True, False]
    expertbank.learn(source, "t", settings=tiny, bank="local")
    assert expertbank.predict(source, bank="one") == expertbank.predict(source, bank="local")
    Path(source, "mesh/synthetic-0000.png").unlink()
    request, work = learn_request(source, "t", settings=tiny), Workspace("changed")
    ingest(request, work)
    (cached,) = {file.read_text() for file in Path("artifacts").rglob("cache_key")}
    assert plan(request, Path("no-parent"), work).cache_key != cached
