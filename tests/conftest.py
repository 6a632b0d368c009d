import gc
import os
import shutil
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # The tests run one process a core.
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test-secret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
)
for name in (
    "MLFLOW_TRACKING_URI",
    "EXPERTBANK_HOME",
    "EXPERTBANK_POLICY",
    "EXPERTBANK_USER",
    "AWS_PROFILE",
    "AWS_ENDPOINT_URL_S3",
):
    os.environ.pop(name, None)

import hypothesis  # noqa: E402
import pytest  # noqa: E402
import servers  # noqa: E402
from commands import Result  # noqa: E402

import expertbank  # noqa: E402
from expertbank import garbage  # noqa: E402
from expertbank.cli.main import main  # noqa: E402
from expertbank.data import synthetic  # noqa: E402

garbage.collect_rarely()  # As the command line does.
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="a skipped test fails, as in CI")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Must not be skipped: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _warm_up(request):
    """SeaweedFS stalls writes for its first 15 seconds, so it starts while other tests run."""
    if shutil.which("weed") and any(
        "seaweed" in each.fixturenames for each in request.session.items
    ):
        request.getfixturevalue("seaweed")


@pytest.fixture(autouse=True, scope="module")
def _spare_the_collector():
    """The libraries hold millions of objects, which every full collection would walk again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    """Each test has a working folder, and so a default registry, of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scratch_root(tmp_path, monkeypatch):
    """The folder that holds scratch space, in this process and in those that it starts."""
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", None)
    return folder


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. An exception that escapes it fails the test."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("EXPERTBANK_DATA")):
        pytest.skip("EXPERTBANK_DATA does not name the real data")
    return Path(os.environ["PWD"], folder).resolve()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A settings file with a tiny, random trunk, which needs no download."""
    import safetensors.torch
    import timm
    import torch

    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", zero_init_last=False)
    safetensors.torch.save_file(network.state_dict(), folder / "trunk.safetensors")
    (folder / "settings.yaml").write_text(
        f"trunk: {{name: test_resnet, weights: {folder / 'trunk.safetensors'}, size: 64}}\n"
        "expert: {width: 32, epochs: 4, folds: 2}\n"
        "views: {per_image: 1, per_task: 60}\n"
        "backbone: {name: test_resnet, weights: trunk.safetensors, size: 32, epochs: 4, learning_rate: 0.01}\n"
    )
    return folder / "settings.yaml"


@pytest.fixture(scope="session")
def tasks(tmp_path_factory):
    """Synthetic class folders, by task. `new` holds other images of the first two."""
    folder = tmp_path_factory.mktemp("tasks")
    patterns = {"first": ("stripes", "dots", "clouds"), "second": ("checks", "spokes")}
    made = {name: synthetic.write_task(folder / name, each, 80) for name, each in patterns.items()}
    made["third"] = synthetic.write_task(folder / "third", ("mesh", "rings"), 80)
    for name, each in patterns.items():
        synthetic.write_task(folder / "new" / name, each, 10, seed=1)
    return made | {"new": folder / "new"}


@pytest.fixture(scope="session")
def learned_home(tmp_path_factory, tasks, tiny):
    """A store with the tasks `first` and `second`. Use `home` for a copy that may change."""
    folder = tmp_path_factory.mktemp("learned")
    for task in ("first", "second"):
        report = folder / "report.html"
        options = {"settings": tiny, "report": report, "home": folder / "home"}
        expertbank.learn(tasks[task], task, domain="textures", **options)
    return folder / "home"


@pytest.fixture
def home(learned_home, tmp_path):
    return Path(shutil.copytree(learned_home, tmp_path / ".expertbank"))


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (the program 'weed') is not installed")
    with servers.seaweedfs(tmp_path_factory.mktemp("seaweed")) as server:
        servers.restart_if_spinning(server)
        yield server.url


@pytest.fixture
def bucket(seaweed, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed)
    made = servers.Bucket(seaweed)
    yield made
    made.remove()
