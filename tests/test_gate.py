import shutil
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import clusters
import pytest
import torch
from mlflow.entities.model_registry import ModelVersion, ModelVersionTag
from tasks import renamed
from torch import tensor

import expertbank
from expertbank.errors import ExpertbankError
from expertbank.evaluation.comparison import Comparison, compare
from expertbank.evaluation.estimate import Loss
from expertbank.evaluation.separation import NearestClass, Separation, separations
from expertbank.registry import gate
from expertbank.registry.version import Verdict, Version
from expertbank.settings import Policy, Settings

POLICY = Path(__file__).parents[1] / "mlflow" / "policy.yaml"


def test_the_documented_policy_is_the_default_one():
    assert Policy.read(POLICY) == Policy()
    assert all(f"\n{key}:" in POLICY.read_text() for key in vars(Policy()))


@pytest.mark.parametrize("per_patient", [1, 5])
@pytest.mark.parametrize("gap", [0, 2])
def test_separation_is_unbiased_and_its_interval_holds_the_truth(gap, per_patient):
    random, groups = torch.Generator().manual_seed(0), torch.arange(100) // per_patient

    def images():
        return torch.randn(100, 200, generator=random)[groups]

    found = [
        separations(
            images() + gap * torch.eye(200)[0], groups, images().mean(0, True), tensor([100])
        )[0]
        for _ in range(200)
    ]
    assert fmean(each.value for each in found) == pytest.approx(gap**2, abs=0.5)
    assert 0.9 < fmean(each.low <= gap**2 <= each.high for each in found) < 1


SAME, UNSURE, APART = Separation(0, -1, 1), Separation(4, -1, 9), Separation(50, 40, 60)


@pytest.mark.parametrize(
    ("from_other", "from_namesake", "outcome"),
    [(SAME, None, "refused"), (UNSURE, None, "waiting"), (APART, None, "passed"), (SAME, SAME, "passed"), (SAME, APART, "refused"), (UNSURE, APART, "refused"),
        (UNSURE, UNSURE, "passed")],
)  # fmt: skip
def test_a_class_that_lies_near_another(from_other, from_namesake, outcome):
    near = NearestClass("a", "b", from_other, from_namesake)
    assert gate.decide([Comparison("t", nearest_classes=[near])], Policy()).outcome == outcome


@pytest.mark.parametrize(
    ("brings_new_class", "loss", "outcome"),
    [(False, Loss(0.03, 0.01), "refused"), (False, Loss(0.03, 0.02), "passed"), (True, Loss(0.03, 0.01), "passed")],
)  # fmt: skip
def test_only_a_new_class_may_cost_more_than_noise(brings_new_class, loss, outcome):
    for evidence in ({"regression_losses": {"old": loss}}, {"loss_on_known_classes": loss}):
        comparison = Comparison("t", brings_new_class=brings_new_class, **evidence)
        assert gate.decide([comparison], Policy()).outcome == outcome


def test_a_hard_task_passes_with_a_warning():
    verdict = gate.decide([Comparison("t", 0.5)], Policy())
    assert (verdict.outcome, len(verdict.warnings)) == ("passed", 1)


@pytest.mark.parametrize(
    ("task", "names", "reason"),
    [
        (
            "new",
            {"checks": "squares", "mesh": "mesh"},
            "'squares' cannot be told from the bank's 'checks'",
        ),
        ("new", {"dots": "clouds", "clouds": "dots"}, "with their names swapped"),
        ("second", {"checks": "spokes", "spokes": "checks"}, "with their names swapped"),
        ("first", {"dots": "dots", "clouds": "clouds"}, "drops 'stripes'"),
    ],
)
def test_a_bad_task_exits_3_and_leaves_the_champion_alone(home, cli, tiny, task, names, reason):
    result = cli(
        "learn", renamed(Path("task"), **names), "--task", task, "--replace", "--settings", tiny
    )
    assert result.code == 3
    assert reason in result.out
    *_, champion, challenger = cli("history", "--json").lines
    assert (champion["aliases"], challenger["aliases"]) == (["champion"], ["challenger"])
    assert challenger["verdict"] == "refused"
    assert any(reason in each for each in challenger["reasons"])


def test_the_same_data_under_a_second_name_is_pointed_out(home, tasks, tiny):
    outcome = expertbank.learn(tasks["second"], "secnod", settings=tiny)
    assert outcome.warnings == [
        "secnod: it has the very data of the task second. If its name was a slip, retire it."
    ]


def test_a_replacement_that_is_clearly_worse_is_refused(home, tiny):
    task = renamed(Path("task"), 200, checks="checks", spokes="spokes")
    settings = Settings.read(tiny)
    # The network learns nothing, and the statistics keep no direction.
    hobbled = replace(settings.expert, learning_rate=1e-8, images_per_direction=10_000)
    settings = replace(settings, expert=hobbled)
    outcome = expertbank.learn(
        task, "second", replace=True, settings=settings, policy=Policy(min_skill=-1)
    )
    assert outcome.verdict == "refused"
    assert any("worse than the expert that it replaces" in each for each in outcome.reasons)


def test_a_regression_set_of_training_images_is_pointed_out(home, tasks, tiny):
    shutil.copytree(tasks["second"], "kept/test")
    policy = Policy(regression_set="kept", max_regression_loss=1)
    (warning,) = expertbank.learn(tasks["third"], "third", settings=tiny, policy=policy).warnings
    assert "training images of second" in warning


@pytest.mark.slow
def test_the_regression_set_catches_what_an_old_task_loses(home, tasks, tiny):
    kept = renamed(Path("policies/kept"), 30, seed=3, checks="checks", spokes="spokes", dots="dots")
    Path("policies/policy.yaml").write_text("regression_set: kept\nmin_separation: -1000\n")
    rival = renamed(Path("rival"), 160, checks="squares", mesh="mesh")
    outcome = expertbank.learn(rival, "rival", settings=tiny, policy="policies/policy.yaml")
    assert outcome.verdict == "refused"
    assert [reason.split(" points")[0].rsplit(" ", 1)[0] for reason in outcome.reasons] == [
        "rival: it costs second"
    ]
    assert outcome.metrics["regression_loss/second"] > 0.1

    (kept / "dots" / "cut.png").write_bytes(b"")
    with pytest.raises(ExpertbankError, match="regression set cannot be used") as failure:
        expertbank.learn(tasks["third"], "third", settings=tiny, policy="policies/policy.yaml")
    assert "cut.png" not in failure.value.anonymous


def test_a_replacement_may_not_lose_a_rare_class():
    old = clusters.bank(clusters.expert("abc"))
    old = old.with_domain(replace(old.domains[0], recalls=dict.fromkeys("abc", 0.99)))
    held_out = clusters.sample("abc", 1000, seed=5)
    held_out = held_out[torch.arange(3000) < 2020]  # One image in a hundred is of c.
    offsets = replace(old.experts[0].calibration, class_offsets=[0, 0, -1000])
    blind = clusters.bank(replace(old.experts[0], calibration=offsets))
    losses = [
        compare(old, [clusters.trial(new, "abc", held_out)]).replacement.loss
        for new in (old, blind)
    ]
    assert losses[0] == 0 and losses[1] > 0.15


def test_a_version_keeps_every_warning():
    warnings = [f"Warning {number}." for number in range(130)]
    tags = Version.tags("learn", [], [], None, Verdict("passed", [], warnings))
    stored = Version.of(
        ModelVersion("bank", "1", 0, tags=[ModelVersionTag(*e) for e in tags.items()])
    )
    assert (stored.reasons, stored.warnings) == ([], warnings)


def test_a_task_in_a_mistyped_domain_waits(home, tiny):
    more = renamed(Path("more"), 60, seed=4, checks="checks", spokes="spokes")
    outcome = expertbank.learn(more, "more", domain="textrues", settings=tiny)
    assert outcome.verdict == "waiting" and "the domain textures" in outcome.reasons[0]
