"""What `learn` trains on, and how it measures and calibrates an expert without a held-out split."""

import shutil
from pathlib import Path

import clusters
import pytest
import torch

import expertbank
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.data import synthetic
from expertbank.errors import DataError
from expertbank.registry.references import load_model


def champion(home):
    return load_model("champion", "expertbank", Path(home), Path()).bank


@pytest.mark.slow
def test_the_expert_learns_from_training_and_validation_but_never_from_the_test_split(tiny):
    for seed, (split, count) in enumerate({"train": 30, "val": 10, "test": 10}.items()):
        synthetic.write_task(Path("task", split), ["mesh", "rings"], count, seed)
    outcome = expertbank.learn("task", "t", settings=tiny, home="first")
    assert [each.images for each in outcome.figures["t"]["val"].classes] == [40, 40]

    shutil.rmtree("task/test")
    synthetic.write_task(Path("task/test"), ["mesh", "rings"], 20, seed=9)
    expertbank.learn("task", "t", settings=tiny, home="second")
    first, second = (champion(home).expert("t") for home in ("first", "second"))
    assert first.statistics.counts.tolist() == [40, 40]
    assert first.calibration == second.calibration
    assert torch.equal(first.network.hidden.weight, second.network.hidden.weight)


def test_a_pilot_is_learned_and_told_how_rough_its_figures_are(cli, tiny):
    synthetic.write_task(Path("pilot"), ["stripes", "clouds"], 15)
    result = cli("learn", "pilot", "--task", "pilot", "--settings", tiny)
    assert result.code == 0, result.err
    (row,) = (line.split() for line in result.out.splitlines() if "  stripes  " in line)
    assert row[:3] == ["pilot", "stripes", "15"] and float(row[4][1:].partition("–")[0]) <= 80
    assert "rough" in expertbank.history()[0].warnings[-1]
    assert "cross-validation" in Path(expertbank.report()).read_text(encoding="utf-8")


def test_a_class_of_one_patient_is_refused_as_it_cannot_be_cross_validated(tiny):
    files = sorted(synthetic.write_task(Path("task"), ["mesh", "rings"], 20).rglob("*.png"))
    rows = [f"{f.relative_to('task')},{f.parent.name},{max(n, 19)}" for n, f in enumerate(files)]
    Path("task/labels.csv").write_text("\n".join(["path,label,patient", *rows]))
    with pytest.raises(DataError, match="'mesh' has 1 outside"):
        expertbank.learn("task", "t", settings=tiny)


def test_a_rare_class_is_found_as_often_as_a_common_one():
    def uneven(seed):
        whole = clusters.sample("ab", 3000, seed, gap=2.0)
        return whole[torch.arange(6000) < 3040]

    training, test = uneven(0), clusters.sample("ab", 2000, seed=2, gap=2.0)
    made = clusters.fit("ab", TrainingSet.of(training.features, training.targets))
    predicted = clusters.calibrated(made, uneven(1)).probabilities(test.features).argmax(dim=1)
    common, rare = (predicted == test.targets).view(2, -1).double().mean(dim=1).tolist()
    assert rare == pytest.approx(common, abs=0.08) and rare > 0.8
