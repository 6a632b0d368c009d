"""Learning, through the real registry."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import commands
import numpy as np
import pytest
import safetensors.torch
from PIL import Image
from tasks import shuffled, stored_bytes

import expertbank
from expertbank.bank.storage import manifest, serialization
from expertbank.data import synthetic
from expertbank.errors import DamagedBankError, ExpertbankError, UsageError
from expertbank.registry.store import Registry
from expertbank.settings import Settings


def bank_folder(version):
    registry = Registry()
    return registry.download(registry.get(version), Path())


def test_each_task_is_one_run_and_one_version(home):
    registry = Registry()
    first, second = registry.get(1), registry.get("champion")
    assert (first.tasks, first.parent) == (["first"], None)
    assert (second.number, second.tasks, second.parent) == (2, ["first", "second"], 1)
    assert len(registry.client.search_runs([registry.experiment()])) == 2

    run = registry.client.get_run(second.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.params["data_digest"] == expertbank.status().digests["second"]
    assert run.data.params["expert.width"] == "32"
    assert run.data.tags["code_version"].startswith(expertbank.__version__)
    assert run.data.metrics["test_accuracy/second"] > 0.7
    assert {key for key in run.data.metrics if key.endswith("/first")} == {
        "estimated_accuracy/first",
        "estimated_loss/first",
    }
    plots = {
        Path(each.path).name
        for each in registry.client.list_artifacts(run.info.run_id, "evaluation")
    }
    assert {"accuracy.png", "calibration.png", "confusion.png", "noise-region.png"} <= plots


def test_an_old_expert_is_byte_identical_after_a_new_task(home):
    before, after = (manifest.read(bank_folder(version))["experts"][0] for version in (1, 2))
    assert before == after
    assert (bank_folder(1) / before["file"]).read_bytes() == (
        bank_folder(2) / after["file"]
    ).read_bytes()


@pytest.mark.slow
def test_learning_goes_on_after_old_data_is_deleted_and_one_seed_gives_one_result(
    tasks, tiny, learned_home
):
    for task in ("first", "second"):
        shutil.copytree(tasks[task], "landed")
        assert (
            expertbank.learn("landed", task, domain="textures", settings=tiny).verdict == "passed"
        )
        shutil.rmtree("landed")
    predictions = expertbank.predict(tasks["new"])
    assert predictions == expertbank.predict(tasks["new"], home=learned_home)
    right = [each.label == Path(each.path).parent.name for each in predictions]
    assert sum(right) > 0.8 * len(right)


@pytest.mark.slow
def test_the_same_task_is_skipped_and_a_changed_one_replaces_its_expert(home, tasks, tiny):
    again = expertbank.learn(tasks["first"], "first", settings=tiny)
    assert (again.verdict, again.version) == ("skipped", 2)

    reseeded = expertbank.learn(tasks["first"], "first", settings=tiny, seed=1)
    assert (reseeded.verdict, reseeded.version, reseeded.tasks) == (
        "passed",
        3,
        ["first", "second"],
    )
    before, after = (manifest.read(bank_folder(version))["experts"] for version in (2, 3))
    assert [old["sha256"] == new["sha256"] for old, new in zip(before, after, strict=True)] == [
        False,
        True,
    ]


def test_a_class_recurs_in_a_second_task(home, tmp_path, tasks, tiny):
    site = synthetic.write_task(tmp_path / "site", ("clouds", "mesh"), 80, seed=5)
    assert expertbank.learn(site, "site", settings=tiny).verdict == "passed"
    clouds = expertbank.predict(tasks["new"] / "first" / "clouds")
    assert [each.label for each in clouds] == ["clouds"] * 10


def test_a_task_that_is_not_learned_stays_the_challenger(home, cli, tasks, tiny):
    result = cli(
        "learn", shuffled(tasks["first"], Path("noise")), "--task", "noise", "--settings", tiny
    )
    assert result.code == 3
    assert "was not learned" in result.out
    status = cli("status", "--json").json
    assert (status["version"], status["tasks"], status["challenger"]) == (2, ["first", "second"], 3)


def test_a_copied_home_is_a_store_of_its_own(home, learned_home, tasks, tiny):
    original = stored_bytes(learned_home)
    expertbank.learn(tasks["third"], "third", settings=tiny)
    assert bank_folder(3).is_relative_to(home)
    assert stored_bytes(learned_home) == original


def test_no_file_name_or_patient_id_reaches_the_store(tmp_path, tasks, tiny):
    rows = ["path,label,patient"]
    for index, file in enumerate(sorted(tasks["second"].rglob("*.png"))):
        shutil.copy(file, f"scan-of-JaneRoe{index}.png")
        rows.append(f"scan-of-JaneRoe{index}.png,{file.parent.name},MRN{index // 2}X")
    rows.append("scan-of-JaneRoe0.png,spokes,MRN0X")  # A finding, which has a file to name.
    Path("labels.csv").write_text("\n".join(rows))
    outcome = expertbank.learn("labels.csv", "private", settings=tiny)

    assert "scan-of-JaneRoe0.png" in Path(outcome.report).read_text()
    stored = stored_bytes(tmp_path / ".expertbank")
    assert not [file for file, data in stored.items() if b"JaneRoe" in data or b"MRN0X" in data]
    (findings,) = (
        json.loads(data) for file, data in stored.items() if file.name == "findings.json"
    )
    (left_out,) = (each for each in findings["findings"] if each["title"] == "Left out")
    assert [case["row"] for case in left_out["cases"]] == [2, 162]


@pytest.mark.slow
def test_a_copied_version_predicts_with_no_registry_and_no_model_hub(home, tmp_path, tasks):
    expected = expertbank.predict(tasks["new"])
    shutil.copytree(bank_folder(2).parent, "copy")
    shutil.rmtree(home)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    result = commands.run("predict", tasks["new"], "--model", "copy", "--json", env=offline)
    assert [(line["label"], line["confidence"]) for line in result.lines] == [
        (each.label, each.confidence) for each in expected
    ]
    assert {file.suffix for file in Path("copy/bank").iterdir()} == {".json", ".safetensors"}
    assert not list(Path("copy").rglob("*.pkl"))


@pytest.mark.parametrize("pattern", ["expert-*", "trunk-*", "density-*", "bank.json"])
def test_a_damaged_file_is_caught_by_its_digest(home, pattern):
    file = next(bank_folder(2).glob(pattern))
    data = file.read_bytes()
    file.write_bytes(
        data.replace(b"dots", b"dogs") if pattern == "bank.json" else data[:-1] + b"\x7f"
    )
    with pytest.raises(DamagedBankError, match=file.name):
        serialization.load_bank(bank_folder(2))


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "bank.json").write_text('{"format": 99}')
    with pytest.raises(ExpertbankError, match="Upgrade"):
        serialization.load_bank(tmp_path)


@pytest.mark.parametrize("task", ["second", "third"])
@pytest.mark.parametrize(
    "change", [{"name": "resnet50"}, {"precision": "int8"}, {"weights": "other.safetensors"}]
)
def test_another_trunk_is_refused_whether_or_not_the_task_is_new(home, tasks, tiny, task, change):
    settings = Settings.read(tiny)
    weights = safetensors.torch.load_file(settings.trunk.weights)
    safetensors.torch.save_file({key: 2 * weights[key] for key in weights}, "other.safetensors")
    other = replace(settings, trunk=replace(settings.trunk, **change))
    with pytest.raises(UsageError, match="The bank's trunk"):
        expertbank.learn(tasks[task], task, settings=other)


def test_the_trunks_weights_file_may_be_gone_after_the_first_task(home, tasks, tiny):
    settings = Settings.read(tiny)
    gone = replace(settings, trunk=replace(settings.trunk, weights="gone.safetensors"))
    assert expertbank.learn(tasks["second"], "second", settings=gone).verdict == "skipped"


def test_no_dependency_reports_usage():
    """Asked in a bare environment, as MLflow is silent anyway under pytest and in CI."""
    script = """
import expertbank.registry.store
from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY
from mlflow.telemetry import get_telemetry_client
print(HF_HUB_DISABLE_TELEMETRY, get_telemetry_client())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env={}, text=True)
    assert printed.split() == ["True", "None"]


def test_where_brightness_is_the_finding_its_views_are_not_learned(tiny, cli):
    random = np.random.default_rng(0)
    for label, gain in (("faint", 0.8), ("medium", 0.9), ("strong", 1.0)):
        Path("stains", label).mkdir(parents=True)
        for index in range(60):
            grain = gain * random.normal(190, 20, (32, 32)).clip(0, 255)
            Image.fromarray(grain.astype(np.uint8)).save(f"stains/{label}/{index}.png")
    settings = tiny.with_name("all-views.yaml")
    settings.write_text(tiny.read_text().replace("per_image: 1, per_task: 60", "per_image: 3"))
    outcome = expertbank.learn("stains", "stains", settings=settings)
    assert "tone" in Registry().client.get_run(outcome.run_id).data.params["harmful_views"]
    assert outcome.figures["stains"]["test"].balanced_accuracy.value > 0.95
