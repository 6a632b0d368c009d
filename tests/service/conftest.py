import multiprocessing
import uuid

import pytest
import servers

from expertbank.registry.store import Registry


def pytest_itemcollected(item):
    """Every test of this folder is slow."""
    item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _impatient(monkeypatch, scratch_root):
    monkeypatch.setenv("EXPERTBANK_LOCK_SECONDS", "3")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    yield
    for child in multiprocessing.active_children():
        child.kill()


@pytest.fixture(scope="session")
def tracking_server(seaweed, tmp_path_factory):
    servers.Bucket(seaweed, "expertbank")
    with servers.mlflow(tmp_path_factory.mktemp("mlflow"), seaweed) as server:
        yield server


@pytest.fixture
def on_server(tracking_server, seaweed, monkeypatch):
    """A new bank on a real MLflow server, with its artifacts and its lock in S3."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_server.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed)
    monkeypatch.setenv("EXPERTBANK_LOCK", "s3://expertbank/locks")
    return Registry(f"bank-{uuid.uuid4().hex[:8]}")


@pytest.fixture(params=["embedded", pytest.param("server", marks=pytest.mark.long)])
def registry(request):
    return request.getfixturevalue("on_server") if request.param == "server" else Registry()


@pytest.fixture
def learning(tasks, tiny):
    def arguments(task, registry):
        return (
            "learn",
            tasks[task],
            "--task",
            task,
            "--settings",
            tiny,
            "--bank",
            registry.name,
            "--json",
        )

    return arguments
