"""Which images `evaluate` scores, and what it says about their overlap with training."""

import shutil
from dataclasses import replace
from pathlib import Path

import clusters
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import expertbank
from expertbank.bank.bank import Bank
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Sample
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.data import synthetic
from expertbank.evaluation.overlap import overlap_p_value, overlapping
from expertbank.evaluation.truth import Truth
from expertbank.held_out.images import MADE_SPLIT, UNKNOWN_OVERLAP
from expertbank.registry.store import Registry
from expertbank.settings import DataSettings, Policy, Settings

TEST_IMAGES = 12  # Of each class's 80


def images_by_class(result):
    return {name: sum(row.values()) for name, row in result.confusion.items()}


def test_learned_data_is_scored_on_the_test_split_that_was_made(home, cli, tasks):
    result = cli("evaluate", tasks["second"], "--json").json
    assert (result["images"], result["basis"], result["warnings"]) == (24, MADE_SPLIT, [])
    assert {(row["router"], row["images"]) for row in result["accuracies"]} == {
        (router, size) for router in ("blend", "density", "noise-region") for size in (1, 2, 5, 15)
    }
    logged = Registry().metrics(Registry().get())["test_accuracy/second"]
    assert result["accuracies"][0]["by_task"] == {"second": logged}


@pytest.mark.parametrize("classes", [["dots"], ["DOTS", "clouds"]])
def test_some_classes_of_learned_data_keep_their_test_split(home, tasks, classes):
    whole, some = (expertbank.evaluate(tasks["first"], classes=each) for each in ((), classes))
    assert (some.basis, some.warnings, some.left_out) == (MADE_SPLIT, [], 0)
    assert some.confusion == {name.lower(): whole.confusion[name.lower()] for name in classes}


def test_learned_data_that_lost_a_file_gets_a_warning(home, cli, tasks):
    shutil.copytree(tasks["second"], "second")
    Path("second/checks/synthetic-0000.png").unlink()
    result = expertbank.evaluate("second")
    assert (result.images, UNKNOWN_OVERLAP in result.basis) == (159, True)
    (warning,) = result.warnings
    assert "task second" in warning and warning in cli("evaluate", "second").out


def test_one_changed_task_does_not_hide_behind_another_that_is_recognised(home, tasks):
    for task in ("first", "second"):
        shutil.copytree(tasks[task], "both", dirs_exist_ok=True)
    Path("both/checks/synthetic-0000.png").write_bytes(b"")
    assert expertbank.evaluate("both", classes=["dots"]).images == TEST_IMAGES
    Path("both/checks/synthetic-0000.png").unlink()
    result = expertbank.evaluate("both")
    assert images_by_class(result) == {"checks": 79, "spokes": 80} | dict.fromkeys(
        ("clouds", "dots", "stripes"), TEST_IMAGES
    )
    assert UNKNOWN_OVERLAP in result.basis and len(result.warnings) == 1


def test_training_images_in_a_given_test_split_get_a_warning(home, tasks):
    shutil.copytree(tasks["second"], "source/test")
    assert len(expertbank.evaluate("source").warnings) == 1


def test_a_new_source_is_scored_whole_without_a_warning(home, tasks):
    result = expertbank.evaluate(tasks["new"] / "first")
    assert (result.images, UNKNOWN_OVERLAP in result.basis, result.warnings) == (30, True, [])
    assert expertbank.evaluate(tasks["third"]).unlearned_classes == ["mesh", "rings"]


@pytest.mark.slow
def test_videos_are_recognised_at_the_rate_at_which_their_task_sampled_them(tasks, tiny):
    videos, settings = (
        synthetic.write_videos(Path("videos"), ("dots", "clouds"), 7),
        Settings.read(tiny),
    )
    faster = replace(settings, data=DataSettings(frames_per_second=12))
    expertbank.learn(videos, "videos", settings=faster)
    before = expertbank.evaluate(videos)
    expertbank.learn(tasks["third"], "third", settings=settings, policy=Policy(min_separation=-99))
    after = expertbank.evaluate(videos)
    assert before.basis == after.basis == MADE_SPLIT
    assert after.images < before.images < 7 * 120 * 12 / 25 / 3


def clustered(count, per_group, seed):
    """Two classes, in groups of images that share most of their noise, as a patient's do."""
    shared, own = (
        clusters.sample("ab", count // per_group, seed),
        clusters.sample("ab", count, seed + 1, gap=0),
    )
    groups = torch.arange(len(shared.targets)).repeat_interleave(per_group)
    return Sample(shared.features[groups] + own.features / 2, own.targets), groups


@given(st.integers(0, 10_000), st.sampled_from([1, 5]), st.sampled_from([10, 60, 400]))
def test_training_images_are_told_from_new_ones_of_the_same_source(seed, per_group, new_count):
    whole, groups = clustered(150, per_group, 4 * seed)
    trained = groups % 10 < 7
    training = TrainingSet.of(whole.features, whole.targets).where(trained)
    statistics = ClassStatistics.fit(training, 14)
    new = clustered(new_count, per_group, 4 * seed + 2)
    samples = {"learned": (whole, groups), "new": new}
    assert overlapping({k: overlap_p_value(statistics, *v) for k, v in samples.items()}) == [
        "learned"
    ]


@pytest.mark.parametrize(("strays", "expected"), [(1, [0] * 10), (4, [2] * 4 + [0] * 6)])
def test_a_few_images_in_another_domain_are_mistakes_although_it_has_their_class(strays, expected):
    domains = [Domain.of(name, [clusters.expert("ab", name=name)]) for name in ("skin", "breast")]
    chosen = (torch.arange(10) < strays).long()
    truth = Truth.by_name(Bank(clusters.NoTrunk(), domains), ["a"] * 10, chosen)
    assert truth.labels.tolist() == expected
