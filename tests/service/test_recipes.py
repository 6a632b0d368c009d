"""The recipes that fine-tune a backbone, through the verbs."""

import csv
import shutil
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest

import expertbank
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.routing.noise_region import NoiseRegion
from expertbank.bank.storage import manifest
from expertbank.data import synthetic
from expertbank.errors import DamagedBankError
from expertbank.registry.references import load_model
from expertbank.registry.store import Registry
from expertbank.settings import Policy


def champion():
    return load_model("champion", "expertbank", None, Path()).bank


@pytest.fixture(scope="module")
def mixed_home(tmp_path_factory, learned_home, tasks, tiny):
    """Two fast experts, and a fine-tuned `third`."""
    folder = tmp_path_factory.mktemp("mixed")
    home = shutil.copytree(learned_home, folder / "home")
    outcome = expertbank.learn(
        tasks["third"],
        "third",
        recipe="finetune",
        settings=tiny,
        home=home,
        report=folder / "report.html",
    )
    assert outcome.verdict == "passed" and outcome.metrics["test_accuracy_blend_5/third"] > 0.9
    return home


@pytest.fixture
def consulted(monkeypatch):
    """How many images each call of a backbone got."""
    counts, logits = [], Backbone.logits
    monkeypatch.setattr(
        Backbone, "logits", lambda self, seen: counts.append(len(seen)) or logits(self, seen)
    )
    return counts


def test_a_backbone_runs_only_on_the_images_that_are_routed_to_it(mixed_home, tasks, consulted):
    own = synthetic.write_task(Path("own"), ("mesh", "rings"), 5, seed=3)
    given = expertbank.predict([tasks["new"], own], home=mixed_home)
    assert consulted == [sum(each.task == "third" for each in given)]
    assert 8 <= consulted[0] < 20


def test_the_backbone_labels_and_the_fast_expert_routes(mixed_home, monkeypatch):
    own = synthetic.write_task(Path("own"), ("mesh", "rings"), 5, seed=3)
    before = expertbank.predict(own, continuum=True, home=mixed_home)
    logits = Backbone.logits
    monkeypatch.setattr(Backbone, "logits", lambda self, seen: -1000 * logits(self, seen))
    after = expertbank.predict(own, continuum=True, home=mixed_home)
    assert [each.task for each in before] == [each.task for each in after] == ["third"] * 10
    assert sum(old.nearest != new.nearest for old, new in zip(before, after, strict=True)) >= 8


def test_predict_evaluate_and_the_served_model_agree(mixed_home):
    own = synthetic.write_task(Path("own"), ("mesh", "rings", "dots"), 8, seed=3)
    given = expertbank.predict(own, home=mixed_home)
    confusion = expertbank.evaluate(own, home=mixed_home).confusion
    for true, row in confusion.items():
        assert row == {
            label: sum(Path(e.path).parent.name == true and e.nearest == label for e in given)
            for label in row
        }
    served = mlflow.pyfunc.load_model(Registry(home=mixed_home).get().source)
    table = served.predict(
        pd.DataFrame({"image": [Path(each.path).read_bytes() for each in given]})
    )
    assert table.confidence.tolist() == pytest.approx([each.confidence for each in given], abs=1e-4)


def test_a_backbone_is_checked_like_any_file_of_a_bank(mixed_home):
    registry = Registry(home=mixed_home)
    bank = shutil.copytree(registry.download(registry.get(), Path()), "bank")
    next(Path(bank).glob("backbone-*")).unlink()
    with pytest.raises(DamagedBankError, match="backbone-"):
        manifest.verify(Path(bank))


def test_a_task_records_its_weights_by_digest_and_not_by_path(mixed_home, tiny):
    registry = Registry(home=mixed_home)
    folder = registry.download(registry.get(), Path())
    assert manifest.tasks(folder)[-1].settings["backbone"]["weights"].startswith("sha256:")
    assert str(tiny.parent) not in (folder / "bank.json").read_text()
    assert (
        registry.client.get_run(registry.get().run_id).data.params["backbone.name"] == "test_resnet"
    )


@pytest.mark.parametrize("recipe", ["paper", "paper-ce"])
def test_a_paper_bank_routes_by_the_noise_region_alone(tasks, tiny, recipe):
    for task in ("first", "second"):
        outcome = expertbank.learn(tasks[task], task, recipe=recipe, settings=tiny)
    assert outcome.verdict == "passed" and any(
        "the paper's 0.25 and 0.75" in each for each in outcome.warnings
    )
    assert outcome.domains == {"first": "first", "second": "first"}
    bank = champion()
    assert {each.region for each in bank.domains[0].calibration.values()} == {NoiseRegion()}
    assert bank.experts[0].backbone.design.head == {"paper": "dismax", "paper-ce": "linear"}[recipe]
    assert expertbank.predict(tasks["new"]) == expertbank.predict(
        tasks["new"], router="noise-region"
    )
    known = expertbank.predict(tasks["new"] / "second", task="second")
    assert sum(each.nearest == Path(each.path).parent.name for each in known) >= 16


def test_a_regression_set_has_a_paper_banks_region_searched(tasks, tiny):
    kept = synthetic.write_task(
        Path("kept"), ("stripes", "dots", "clouds", "checks", "spokes"), 10, seed=4
    )
    policy = Policy(regression_set=str(kept), max_regression_loss=1)
    for task in ("first", "second", "third"):
        outcome = expertbank.learn(tasks[task], task, recipe="paper", settings=tiny, policy=policy)
    searched = champion().domains[0].calibration
    assert not any("0.25" in each for each in outcome.warnings)
    assert {each.region for each in searched.values()} != {NoiseRegion()}
    expertbank.retire("first")
    assert champion().domains[0].calibration == searched


def test_a_paper_bank_holds_no_other_kind(cli, home, tasks, tiny):
    refused = cli(
        "learn", tasks["third"], "--task", "third", "--recipe", "paper", "--settings", tiny
    )
    assert (refused.code, "cannot share a bank with first" in refused.err) == (2, True)
    assert "Fine-tuning" not in refused.err


def test_reproduce_writes_the_papers_table_and_figures(cli, tiny):
    source = synthetic.write_task(Path("source"), ("stripes", "clouds", "checks", "spokes"), 60)
    command = (
        "reproduce",
        source,
        "--tasks",
        "Stripes,clouds",
        "checks,spokes",
        "--seeds",
        1,
        "--images-per-class",
        30,
        "--settings",
        tiny,
    )
    result = cli(*command, "--json").json
    table = {row["method"]: row for row in result["table"]}
    assert result["training_images"] == 120
    assert table["Finetune"]["tasks"][0] < 0.2 and table["Finetune"]["tasks"][1] > 0.7
    assert table["Joint"]["average"] > table["Finetune"]["average"] + 0.15
    folder = Path("expertbank-reproduction")
    with open(folder / "table-1.csv", encoding="utf-8-sig") as stream:
        assert {row["method"]: float(row["average"]) for row in csv.DictReader(stream)} == {
            m: round(100 * row["average"], 2) for m, row in table.items()
        }
    assert all((folder / f"figure-{number}.png").stat().st_size > 5000 for number in (2, 3, 4))

    again = cli(*command)
    assert "Epoch" not in again.err and f"{table['CTP']['average']:.1%}" in again.out


@pytest.mark.parametrize(
    ("tasks_given", "message"),
    [
        (["dots,clouds"], "two tasks"),
        (["dots,clouds", "dots,stripes"], "one task only"),
        (["dots,clouds", "stripes,moss"], "no class 'moss'"),
    ],
)
def test_reproduce_refuses_tasks_that_the_paper_has_no_place_for(cli, tasks, tasks_given, message):
    refused = cli("reproduce", tasks["first"], "--tasks", *tasks_given)
    assert (refused.code, message in refused.err) == (2, True)
