from dataclasses import replace
from itertools import permutations

import clusters
import pytest
import torch
from clusters import accuracy, answers, bank, calibrated, expert, sample
from pytest import approx

from expertbank.bank.calibration.routing import calibrate_routing
from expertbank.bank.calibration.simulation import Observed, observe
from expertbank.bank.domains.classification import run_all_experts, run_likely_experts
from expertbank.bank.prediction import predict
from expertbank.bank.routing.routing import RouterCalibration
from expertbank.settings import ROUTERS


@pytest.fixture(scope="module")
def experts():
    return expert("ab"), expert("cdefg"), expert("hij")


@pytest.fixture(scope="module")
def three(experts):
    return bank(*experts)


def test_experts_with_different_class_counts_share_a_bank(three):
    for task in three.tasks:
        assert accuracy(three, task) > 0.97
        assert accuracy(three, task, continuum=True) > 0.97


def test_a_long_continuum_is_judged_at_the_size_that_was_calibrated(three):
    evidence = run_all_experts(three.domains[0], sample("cdefg", 3, seed=1).features)
    short, long = (
        three.domains[0].routing.probabilities(evidence[images[None]], "noise-region")[0].log()
        for images in (torch.arange(15), torch.arange(15).repeat_interleave(4))
    )
    assert (long - long[0]).tolist() == approx((4 * (short - short[0])).tolist())


@pytest.mark.parametrize("tasks", [("ab", "cdefg", "hij"), ("a", "b", "cd")])
def test_the_noise_region_alone_routes_nearly_as_well_as_the_density(tasks):
    close = bank(*(expert(classes, gap=2.5) for classes in tasks))
    test = sample(classes := "".join(tasks), 200, seed=1, gap=2.5)
    score = clusters.score(close, test.features, [classes[t] for t in test.targets])
    by_region = [score.of("noise-region", size).task_accuracy for size in (1, 2, 5, 15)]
    assert by_region == sorted(by_region) and by_region[0] < 0.9
    assert by_region[2] > score.of("density", 5).task_accuracy - 0.03
    assert len({each.region for each in close.domains[0].calibration.values()}) == 1


def test_the_routing_network_is_undecided_on_the_other_tasks(three):
    logits = three.domains[0].network(sample("ab", 50, seed=1).features).split([2, 5, 3], dim=1)
    own, *others = (each.softmax(dim=1).amax(dim=1).median() for each in logits)
    assert own > 0.95 and others == approx([1 / 5, 1 / 3], abs=0.05)


@pytest.mark.parametrize("is_informative", [True, False])
def test_the_blend_takes_the_noise_region_where_it_helps_on_held_out_images(is_informative):
    grown = clusters.uncalibrated(expert("ab", gap=2.0), expert("cd", gap=2.0))
    evidence, labels = observe([clusters.trial(grown, "cd", sample("cd", 200, 5, gap=2.0))])
    decided = torch.tensor([0.0, 0, -3, 3] if is_informative else [-3.0, 3, 0, 0]).double()
    observed = Observed(replace(evidence, logits=decided.expand_as(evidence.logits)), labels)
    (domain,) = calibrate_routing(grown, {"cd": observed}, seed=0).domains
    assert (domain.calibration[1].region_in_blend > 0) == is_informative


def test_without_real_images_the_blend_leaves_the_noise_region_out(three):
    assert [each.region_in_blend for each in three.domains[0].calibration.values()] == [0] * 4


@pytest.mark.parametrize("router", ROUTERS)
def test_a_bank_of_one_task(experts, router):
    assert accuracy(bank(experts[0]), "ab", router=router, continuum=True) > 0.98


def test_order_of_arrival_does_not_change_the_density_router():
    close = [expert(classes, gap=2.0) for classes in ("ab", "cd", "ef")]
    features = sample("abcdef", 50, seed=3, gap=2.0).features
    outcomes = set()
    for order in permutations(close):
        newest = order[-1].task
        held_out = sample(newest.classes, 50, seed=4, gap=2.0)
        trial = clusters.trial(clusters.uncalibrated(*order), newest.name, held_out)
        grown = calibrate_routing(trial.bank, {newest.name: observe([trial])}, seed=0)
        given, _ = answers(grown, features, router="density")
        outcomes.add(tuple((answer.task, answer.nearest) for answer in given))
    assert len(outcomes) == 1


def test_a_class_that_recurs_adds_up_its_evidence():
    shared = bank(expert("ab"), expert("ac", seed=5), expert("de"))
    given, _ = answers(shared, sample("a", 100, seed=9).features)
    assert {answer.task for answer in given} == {"ab"}
    assert sum(answer.label == "a" for answer in given) >= 98
    assert torch.tensor([answer.confidence for answer in given]).median() > 0.95
    _, mixed = answers(shared, sample("ab", 20, seed=9).features, continuum=True)
    assert not mixed


def test_a_small_task_holds_its_own_beside_large_ones():
    grown = bank(
        expert("ab", 2000, gap=3.0), expert("cd", 2000, gap=3.0), expert("ef", 30, gap=3.0)
    )
    corrected = accuracy(grown, "ef", gap=3.0)
    (domain,) = grown.domains
    biased = replace(domain.density, mean_noise=torch.zeros(6))
    grown = grown.with_domain(replace(domain, density=biased))
    assert corrected > 0.8
    assert corrected > accuracy(grown, "ef", gap=3.0) + 0.02


def test_one_wild_validation_image_does_not_switch_unknown_off(experts):
    validation = sample("ab", 10, seed=2)
    validation.features[0] += 1000
    made = bank(calibrated(experts[0], validation))
    own = sample("ab", 50, seed=3).features
    assert predict(made, features=own).distance.max() < 1
    assert predict(made, features=own + 4).distance.min() > 1
    assert accuracy(made, "ab") > 0.98


def test_an_unknown_image_has_no_label_and_no_vote(three):
    strangers = sample("h", 30, seed=1, gap=40.0).features
    given, mixed = answers(three, torch.cat([sample("a", 2, seed=1).features, strangers]), True)
    assert [answer.label for answer in given] == ["a", "a"] + [None] * 30
    assert not mixed


def test_a_continuum_settles_images_that_are_doubtful_alone():
    close = bank(*(expert(classes, gap=2.5) for classes in ("ab", "cd", "ef")))
    test = sample("ab", 200, seed=1, gap=2.5)
    score = clusters.score(close, test.features, ["ab"[t] for t in test.targets])
    assert score.of(images=1).task_accuracy < 0.93
    assert score.of(images=5).task_accuracy > 0.99


def test_a_continuum_that_mixes_tasks_is_named_and_its_sure_images_keep_their_task():
    apart = bank(*(expert(classes, gap=9.0) for classes in ("ab", "cd")))
    folder = torch.cat([sample("a", 12, 1, 9.0).features, sample("c", 8, 2, 9.0).features])
    given, mixed = answers(apart, folder, continuum=True)
    assert [answer.label for answer in given] == ["a"] * 12 + ["c"] * 8
    assert mixed
    assert not answers(apart, folder[:13], continuum=True)[1]


def test_confidence_is_calibrated_where_classes_overlap():
    close = bank(*(expert(classes, 1000, gap=2.0) for classes in ("ab", "cd")))
    test = sample("abcd", 500, seed=1, gap=2.0)
    score = clusters.score(close, test.features, ["abcd"[t] for t in test.targets])
    assert 0.7 < score.of().accuracy < 0.9
    assert score.calibration_error < 0.1


def test_a_known_task_answers_as_it_did_alone(experts, three):
    features = sample("cdefg", 10, seed=1, gap=2.0).features
    assert answers(three.of_task("cdefg"), features) == answers(bank(experts[1]), features)


def test_unlearned_classes_count_in_no_accuracy(three):
    features = sample("az", 20, seed=1).features
    score = clusters.score(three, features, ["a"] * 20 + ["z"] * 20)
    assert score.unlearned_classes == ["z"]
    assert score.of().by_class == {"a": approx(1)}
    assert sum(score.confusion["z"].values()) == 20


def test_training_is_seeded_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (clusters.expert("ab", seed=seed).network for seed in (0, 0, 1))
    assert torch.equal(first.hidden.weight, again.hidden.weight)
    assert not torch.equal(first.hidden.weight, other.hidden.weight)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(("gap", "region_weight"), [(2.0, 0), (2.0, 1), (12.0, 1)])
def test_leaving_out_the_experts_that_cannot_win_changes_no_answer(gap, region_weight):
    grown = bank(*(expert(classes, gap=gap) for classes in ("ab", "cd", "ef", "af")))
    calibration = {1: RouterCalibration(region_in_blend=region_weight, density=1)}
    grown = grown.with_domain(domain := replace(grown.domains[0], calibration=calibration))
    features = sample("abcdefgh", 40, seed=3, gap=gap).features
    features[:20] *= 5
    given = predict(grown, features=features)
    expected = predict(grown, features=features, continua=[None] * len(features))
    assert torch.equal(given.distance > 1, expected.distance > 1) and (expected.distance > 1).any()
    assert torch.equal(given.label, expected.label) and torch.equal(given.task, expected.task)
    assert torch.allclose(given.probabilities, expected.probabilities, atol=1e-4)
    assert gap < 10 or (run_likely_experts(domain, features).probabilities == 0).any()


@pytest.mark.parametrize("router", ROUTERS)
def test_each_image_gets_a_probability_for_every_label(three, router):
    features = sample("abchz", 6, seed=1, gap=3.0).features
    batch = predict(three, features=features, router=router)
    assert batch.probabilities.shape == (30, 10)
    assert batch.probabilities.sum(dim=1).tolist() == approx([1] * 30, abs=1e-4)
    distances = torch.stack([each.distance(features) for each in three.experts])
    assert torch.equal(batch.distance > 1, distances.amin(dim=0) > 1)


def test_continua_may_be_interleaved_and_of_any_size(three):
    features = sample("ach", 4, seed=1, gap=2.0).features
    names = ["x", "y", None, "x", "z", "y", "z", None, "x", "z", "y", "x"]
    together = predict(three, features=features, continua=names)
    for name in "xyz":
        rows = [row for row, each in enumerate(names) if each == name]
        apart = predict(three, features=features[rows], continua=[name] * len(rows))
        assert torch.allclose(together.probabilities[rows], apart.probabilities, atol=1e-5)
    alone = predict(three, features=features[[2, 7]])
    assert torch.allclose(together.probabilities[[2, 7]], alone.probabilities, atol=1e-4)


def test_a_routing_network_that_is_aligned_reads_the_same_classes_in_another_space():
    domain = clusters.uncalibrated(clusters.expert("ab"), clusters.expert("cde")).domains[0]
    own, features = domain.density, clusters.sample("abcde", 20, seed=3).features
    turn = torch.linalg.qr(torch.randn(64, 64, generator=torch.Generator().manual_seed(0))).Q
    other = replace(own, whitening=own.whitening @ turn, centres=own.centres @ turn)
    moved = domain.network.aligned_to(own, other)
    assert torch.allclose(moved(features), domain.network(features), atol=0.01)


def test_a_single_image_gets_its_likeliest_class_even_if_another_task_is_likelier():
    of = bank(expert("abc", gap=1.5), expert("d", gap=1.5))
    given, _ = answers(of, sample("abcd", 200, seed=5, gap=1.5).features)
    assert any(each.nearest == "d" and each.confidence < 0.5 for each in given)
    assert all(each.confidence == max(each.probabilities.values()) for each in given)
