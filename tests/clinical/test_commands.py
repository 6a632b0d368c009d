"""`evaluate --by`, `evaluate --against` and `tune`, on a real registry."""

import re
import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx
from sklearn import metrics
from tasks import renamed

import expertbank
from expertbank.data import synthetic
from expertbank.registry.store import Registry
from expertbank.settings import Policy

TUNE = ("--sensitivity", "Dots=80%", "--accuracy", "0.7")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """New images of the bank's classes, two a patient. The south's stripes are clouds."""
    folder = tmp_path_factory.mktemp("clinic")
    synthetic.write_task(folder, ("dots", "stripes", "checks"), 80, seed=5)
    files, random = sorted(folder.rglob("*.png")), np.random.default_rng(0)
    rows = pd.DataFrame(
        {"path": [f.relative_to(folder) for f in files], "label": [f.parent.name for f in files]}
    )
    patients = rows.index // 2
    rows = rows.assign(patient=[f"<i>{n}" for n in patients], Age=20 + patients % 40)
    rows["Age"] = rows.Age.astype(str).replace({"59": ">89", "20": "020Y"})
    rows["Site"] = [["North", "north ", "south", ""][n % 4] for n in patients]
    rows["Sex"] = [["F", "Female", "m", "male", "other"][n % 5] for n in patients]
    for file in rows.path[(rows.Site == "south") & (rows.label == "stripes")]:
        Image.fromarray(synthetic.image("clouds", random)).save(folder / file)
    rows.to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def predicted(table, **options):
    rows = pd.read_csv(table)
    by_path = {Path(each.path): each for each in expertbank.predict(table, **options)}
    return rows.label, [by_path[table.parent / path] for path in rows.path]


def test_evaluate_gives_the_figures_of_what_predict_gives(home, cli, table):
    result, (truth, given) = cli("evaluate", table, "--json").json, predicted(table)
    recalls = metrics.recall_score(
        truth, [e.nearest for e in given], labels=sorted(set(truth)), average=None
    )
    assert result["balanced_accuracy"]["value"] == approx(recalls.mean())
    for each, recall in zip(result["classes"], recalls, strict=True):
        auc = metrics.roc_auc_score(
            truth == each["name"], [e.probabilities[each["name"]] for e in given]
        )
        assert (each["sensitivity"]["value"], each["auc"]["value"]) == approx((recall, auc))
        assert (each["domain"], each["images"], each["patients"]) == ("textures", 80, 40)
    assert result["unknown"]["images"] == sum(each.unknown for each in given)
    assert (len(result["each_patient"]), len(result["by_patient"])) == (120, 3)

    page = Path(result["report"])
    assert page.stat().st_mode & 0o077 == 0
    assert page.read_text().count("<polyline") == 6 and "<i>" not in page.read_text()
    assert "noise-region" not in cli("evaluate", table).out
    assert "noise-region" in cli("evaluate", table, "--routers").out


def test_subgroups_take_any_spelling_and_bands_of_numbers(home, cli, table):
    groups = expertbank.evaluate(table, by=["site", "age"]).subgroups
    assert [(each.value, each.images) for each in groups] == [
        ("(not given)", 60), ("North", 120), ("south", 60),
        ("29 or less", 60), ("30 to 39", 60), ("40 to 49", 60), ("50 or more", 60),
    ]  # fmt: skip
    assert {(g.value, gap.label) for g in groups for gap in g.worse} == {
        ("south", None),
        ("south", "stripes"),
    }
    sexes = expertbank.evaluate(table, by=["sex"]).subgroups
    assert {each.value: each.images for each in sexes} == {"Female": 96, "male": 96, "other": 48}
    refused = cli("evaluate", table, "--by", "scanner")
    assert refused.code == 2 and "'Site'" in refused.err


def test_two_versions_are_compared_on_the_classes_that_both_know(home, cli, table):
    result = expertbank.evaluate(table, against=1)
    (truth, old), (_, new) = predicted(table, model=1), predicted(table)
    pairs = [(a, b) for label, a, b in zip(truth, old, new, strict=True) if label != "checks"]
    assert (
        {case.path for case in result.changed}
        == {b.path for a, b in pairs if a.nearest != b.nearest}
        != set()
    )
    assert (result.against.images, result.against_version) == (160, 1)
    before = expertbank.evaluate(table, model=1).balanced_accuracy
    assert result.against.balanced_accuracy.before.value == approx(before.value)
    assert "Cases that changed" in cli("evaluate", table, "--against", 1).out


def test_a_comparison_leaves_out_what_either_version_learned(home, tasks):
    for task in ("first", "second"):
        shutil.copytree(tasks[task], "both", dirs_exist_ok=True)
    assert expertbank.evaluate("both", model=1, against=2).images == 5 * 12


@pytest.mark.slow
def test_thresholds_flag_and_refer_through_every_interface(home, cli, table):
    tuned = cli("tune", table, *TUNE, "--json").json
    flag, referral = tuned["thresholds"]
    assert (tuned["version"], tuned["verdict"], flag["label"], flag["target"]) == (
        3,
        "passed",
        "dots",
        0.8,
    )
    assert referral["untested"] == ["clouds", "spokes"]
    truth, given = predicted(table)
    for each in given:
        assert each.flagged == ["dots"] * (each.probabilities["dots"] >= flag["value"])
        assert each.refer == (each.novelty > 0.95 or each.confidence < referral["value"])
    caught = [
        bool(each.flagged) for label, each in zip(truth, given, strict=True) if label == "dots"
    ]
    assert (
        tuned["flags"][0]["sensitivity"]["value"] == approx(sum(caught) / 80) and sum(caught) > 64
    )
    assert tuned["referred"]["images"] == sum(each.refer for each in given)

    flags = [each.flagged for each in given]
    assert [e.flagged for e in predicted(table, continuum=True, router="noise-region")[1]] == flags
    files = pd.DataFrame({"image": [Path(each.path).read_bytes() for each in given]})
    served = mlflow.pyfunc.load_model(Registry().get().source).predict(files)
    assert (served.flagged.tolist(), set(served.version)) == (flags, {3})
    assert served.probabilities[0] == approx(given[0].probabilities, abs=1e-4)
    compared = expertbank.evaluate(table, against=2)
    assert len(compared.warnings) == 1, "It was tuned on these images."
    assert compared.against.flags[0].sensitivity.after.value == approx(sum(caught) / 80)
    assert compared.against.referred.after.value == approx(tuned["referred"]["share"]["value"])

    assert "Flag stripes" in (again := cli("tune", table, "--sensitivity", "stripes=0.5").out)
    assert "Flag dots" in again and "Flag dots" in Path(expertbank.report()).read_text()
    cli("tune", table, "--sensitivity", "stripes=0.6")
    assert [len(expertbank.rollback().warnings) for _ in range(2)] == [1, 1], "Weaker, then gone."
    assert len(expertbank.retire("second").warnings) == 2


@pytest.mark.slow
def test_a_task_that_changes_a_tuned_domain_waits_and_can_be_tuned_first(home, cli, table, tiny):
    cli("tune", table, *TUNE)
    waiting = expertbank.learn(
        renamed(Path("june"), dots="dots", clouds="clouds"), "june", settings=tiny
    )
    assert (waiting.verdict, len(waiting.reasons)) == (
        "waiting",
        2,
    ) and "'dots'" in waiting.reasons[0]
    assert not any(each.flagged for each in expertbank.predict(table, model="challenger"))

    retuned = expertbank.tune(table, sensitivity={"dots": 0.8}, model="challenger")
    assert retuned.verdict == "waiting" and expertbank.status().version == 3
    assert ["referral" in reason for reason in retuned.reasons] == [True, False]
    assert cli("tune", table, *TUNE, "--model", 1).code == 2
    assert len(expertbank.promote("challenger").warnings) == 1
    assert [each.label for each in expertbank.status().thresholds] == ["dots"]
    card = Path(expertbank.report()).read_text()
    assert "Both versions: june, test split" in card and "no longer holds: referral" in card


@pytest.mark.slow
def test_a_promotion_that_would_end_a_threshold_waits(home, cli, table, tasks, tiny):
    expertbank.learn(tasks["third"], "third", settings=tiny, policy=Policy(manual_approval=True))
    expertbank.promote(expertbank.tune(table, sensitivity={"dots": 0.8}).version)
    held = cli("promote", 3)
    assert (held.code, "'dots'" in held.err) == (3, True)
    assert (expertbank.status().version, expertbank.status().challenger) == (4, 5)
    assert expertbank.promote(5).tasks == ["first", "second", "third"]


def test_tune_refuses_what_could_not_keep_its_promise(home, cli, table, tasks):
    shutil.copytree(tasks["first"], "learned")
    Path("learned/dots/synthetic-0000.png").unlink()
    shutil.copytree(table.parent / "dots", "marked/train/dots")
    for source, options, cause in (
        (table, ["--sensitivity", "dots=0.95"], "at least 80 patients"),
        (tasks["first"], ["--sensitivity", "dots=0.8"], "These 12 images"),
        ("learned", ["--sensitivity", "dots=0.8"], "trained on"),
        ("marked", ["--sensitivity", "dots=0.8"], "training images"),
        (table, ["--sensitivity", "clouds=0.8"], "none of the class"),
        (table, ["--sensitivity", "fog=0.8"], "no class 'fog'"),
        (table, ["--sensitivity", "dots=95"], "under 1"),
        (table, ["--sensitivity", "0.95"], "melanoma=0.95"),
        (table, ["--accuracy", "0.7", "--classes", "dots"], "Leave out --classes"),
        (table, [], "Give a target"),
    ):
        result = cli("tune", source, *options)
        assert result.code == 2 and re.search(cause, result.err), result.err
    assert len(expertbank.history()) == 2
