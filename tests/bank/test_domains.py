"""Batches, single classes and domains, on Gaussian clusters."""

from dataclasses import replace
from itertools import permutations

import clusters
import pytest
import torch
from clusters import accuracy, answers, bank, expert, sample
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.routing import calibrate_routing
from expertbank.bank.domains.classification import classify
from expertbank.bank.domains.committee import Committee
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.smoother import SmootherSpec
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.input_size import InputSize
from expertbank.bank.prediction import predict
from expertbank.errors import DataError, UsageError
from expertbank.evaluation.comparison import Comparison, compare
from expertbank.evaluation.estimate import by_task, estimate
from expertbank.registry import gate
from expertbank.settings import Policy

FAR = 40.0


def grow(*experts, start=None):
    grown = start or Bank(clusters.NoTrunk())
    for each in experts:
        grown = calibrate_routing(grown.with_expert(each, grown.trunk), {}, seed=0)
    return grown


def changed(made, **task):
    return replace(made, task=replace(made.task, **task))


def domains(of):
    return {domain.name: domain.tasks for domain in of.domains}


@pytest.fixture(scope="module")
def near():
    return expert("ab", name="near")


@pytest.fixture(scope="module")
def far():
    """Another kind of image, which also has a class "a"."""
    return expert("ac", name="far", shift=FAR)


@given(st.integers(0, 1000), st.integers(150, 400), st.floats(0, 5))
def test_merged_statistics_are_those_of_all_the_images(seed, count, shift):
    first, second = sample("ab", 200, seed), sample("bc", count, seed + 1, shift=shift)
    batches = [
        ClassStatistics.fit(TrainingSet.of(s.features, s.targets), 1) for s in (first, second)
    ]
    merged = ClassStatistics.merge(batches, [torch.tensor([0, 1]), torch.tensor([1, 2])])
    features = torch.cat([first.features, second.features])
    whole = ClassStatistics.fit(
        TrainingSet.of(features, torch.cat([first.targets, second.targets + 1])), 1
    )
    assert torch.equal(merged.counts, whole.counts) and len(merged.directions) == 64
    assert torch.allclose(merged.means, whole.means, atol=1e-4)
    ours, theirs = (each.directions.T @ each.directions for each in (merged, whole))
    assert torch.allclose(ours, theirs, atol=0.01)


def test_tasks_that_share_a_class_even_by_way_of_others_form_one_committee(near):
    named = [changed(near, name=name, classes=tuple(name)) for name in ("ab", "xy", "cd", "bc")]
    assert [each.tasks for each in Committee.form(named)] == [["ab", "cd", "bc"], ["xy"]]


def test_small_batches_together_match_all_their_images_at_once():
    batches = [expert("abc", 15, seed=2 * n, gap=2.5, name=f"batch-{n}") for n in range(4)]
    alone, merged, at_once = (
        accuracy(bank(*each), "abc", gap=2.5)
        for each in (batches[:1], batches, [expert("abc", 60, gap=2.5)])
    )
    assert merged > alone + 0.03 and merged > at_once - 0.02
    features = sample("abc", 20, seed=1, gap=2.5).features
    assert answers(bank(*batches), features, continuum=True) == answers(bank(*batches), features)


def test_an_expert_does_not_vote_on_classes_that_it_never_saw():
    chain = bank(expert("ab", gap=3.0), expert("bc", gap=3.0), expert("cd", gap=3.0))
    assert (
        accuracy(chain, "abcd", gap=3.0)
        > accuracy(bank(expert("abcd", gap=3.0)), "abcd", gap=3.0) - 0.02
    )


def test_of_many_batches_the_largest_vote_and_all_are_known(monkeypatch):
    batches = [
        expert("ab", 20 + n, 2 * n, name=f"batch-{n}", shift=FAR * (n == 0)) for n in range(10)
    ]
    grown, ran, scores = bank(*batches), [], Expert.network_scores
    monkeypatch.setattr(Expert, "network_scores", lambda e, x: ran.append(e) or scores(e, x))
    given_, _ = answers(grown, sample("a", 20, 1, shift=FAR).features)
    assert ran == batches[2:] and {each.label for each in given_} == {"a"}


def test_one_class_at_a_time():
    singly = bank(*(expert(name, gap=3.0) for name in "abcd"))
    assert (
        accuracy(singly, "abcd", gap=3.0)
        > accuracy(bank(expert("abcd", gap=3.0)), "abcd", gap=3.0) - 0.02
    )


def test_a_large_batch_of_one_class_does_not_tilt_the_others():
    grown = bank(expert("ab", 60, gap=2.5), expert("a", 2000, seed=4, gap=2.5))
    assert accuracy(grown, "b", gap=2.5) == approx(accuracy(grown, "a", gap=2.5), abs=0.06)


@pytest.mark.slow
def test_the_order_of_arrival_changes_nothing():
    experts = [changed(expert(c, gap=2.5), named_domain="d") for c in ("ab", "bc", "de")]
    features = sample("abcde", 10, seed=1, gap=2.5).features
    first, *others = (answers(grow(*order), features, True) for order in permutations(experts))
    assert all(each == first for each in others)


def test_a_task_of_another_domain_changes_no_answer_when_it_comes_or_goes(near, far):
    before = grow(near, changed(expert("de"), named_domain="NEAR"))
    after, features = grow(far, start=before), sample("abde", 30, seed=1, gap=3.0).features
    assert domains(after) == {"near": ["de", "near"], "far": ["far"]}
    for each in (after, after.without("far")):
        assert answers(each, features) == answers(before, features)


def test_two_domains_keep_classes_of_one_name_apart(near, far):
    both = grow(near, far)
    features = torch.cat([sample("a", 5, 1).features, sample("a", 5, 1, shift=FAR).features])
    given_, mixed = answers(both, features, continuum=True)
    assert [(each.domain, each.label) for each in given_] == [("near", "a")] * 5 + [
        ("far", "a")
    ] * 5
    assert mixed
    assert predict(both, features=features).probabilities[:5, 2:].sum() == 0
    assert all(each.unknown for each in answers(both.of_domain("far"), features[:5])[0])


def test_a_score_covers_only_the_domains_that_were_supplied(near, far):
    both, test = grow(near, far), sample("ac", 30, 1, gap=1.5, shift=FAR)
    truth = ["ac"[target] for target in test.targets]
    score = clusters.score(both, test.features[:50], truth[:50])
    right = [
        a.nearest == t for a, t in zip(answers(both, test.features[:50])[0], truth, strict=False)
    ]
    assert score.of().accuracy == approx(sum(right) / 50) and sum(right) < 50
    assert (list(score.of().by_task), list(score.confusion["a"])) == (["far"], ["a", "c"])

    features = torch.cat([test.features, sample("a", 20, 1).features])
    confusion = clusters.score(both, features, truth + ["a"] * 20).confusion
    assert {name: sum(row.values()) for name, row in confusion.items()} == {
        "c": 30,
        "far/a": 30,
        "near/a": 20,
    }


@pytest.mark.parametrize(
    ("classes", "shift", "found"),
    [("ab", 0, "near"), ("ab", 2, "near"), ("cd", 0, "near"), ("c", 0, "near"), ("cd", FAR, "new"), ("cd", 8, None), ("ab", FAR, None), ("c", FAR, None)],
)  # fmt: skip
def test_a_domain_is_found_or_asked_for(classes, shift, found):
    held, new = (
        expert("ab", gap=3.0, name="near"),
        expert(classes, seed=4, gap=3.0, name="new", shift=shift),
    )
    if found:
        assert grow(held, new).domain_of("new").name == found
    else:
        with pytest.raises(DataError, match=r"'near'.*--domain"):
            grow(held, new)


def test_a_task_that_fits_two_domains_must_name_one(near):
    twins = grow(near, changed(near, name="twin", named_domain="twin"))
    with pytest.raises(DataError, match="'near' or 'twin'"):
        grow(expert("ab", seed=4), start=twins)
    placed = twins.with_expert(expert("ab", seed=4), twins.trunk, if_unsure="twin")
    assert placed.domain_of("ab").name == "twin"


def test_a_domain_has_one_input_size(near):
    with pytest.raises(UsageError, match=r"trunk\.size: 112"):
        grow(near, changed(near, name="large", scale=InputSize(224, 224), named_domain="near"))


def test_a_replacement_stays_in_its_domain_unless_it_names_another(near, far):
    two = grow(near, changed(expert("de"), named_domain="near"))
    assert domains(grow(changed(far, name="de"), start=two)) == {"near": ["de", "near"]}
    moved = grow(changed(far, name="de", named_domain="other"), start=two)
    assert domains(moved) == {"near": ["near"], "other": ["de"]}


def test_a_known_task_answers_with_its_batches_and_only_its_classes(near):
    grown = bank(expert("ab", seed=4, name="batch"), near, expert("bc", name="wider"))
    assert sorted(grown.of_task("near").tasks) == ["batch", "near"]
    given_, _ = answers(grown.of_task("near"), sample("c", 20, 1).features)
    assert {each.task for each in given_} == {"near"} and {each.nearest for each in given_} <= set(
        "ab"
    )


def test_a_classs_task_is_the_batch_that_has_its_smoother(near):
    spec, grown = SmootherSpec("hmm", {}), bank(near, expert("ab", seed=4, name="batch"))
    for task in ("batch", "near"):
        grown = grown.with_smoother(task, spec)
        assert [each.task.name for each in grown.experts if each.smoother] == [task]
        assert {each.task for each in answers(grown, sample("ab", 5, 1).features)[0]} == {task}


def estimated(old, new, classes, gap):
    before = replace(bank(old).domains[0], recalls=dict.fromkeys(old.task.classes, 0.9))
    trial = clusters.trial(after := bank(old, new), new.task.name, sample(classes, 1000, 3, gap))
    labels = classify(trial.domain, trial.sample.features).label
    return estimate(before, trial.domain, [trial], labels), after


def test_what_old_classes_lose_to_new_ones_is_estimated_from_the_new_images():
    old = expert("ab", 600, gap=2.0)
    found, after = estimated(old, expert("cde", 600, gap=2.0), "cde", gap=2.0)
    true_loss = accuracy(bank(old), "ab", gap=2.0) - accuracy(after, "ab", gap=2.0)
    (loss,) = by_task(after.domains[0], found.losses).values()
    assert true_loss > 0.08 and loss == approx(true_loss, abs=0.06)
    assert found.recalls["a"] == approx(0.9 - found.losses["a"]) and found.on_known_classes is None


def test_a_batch_is_measured_before_and_after():
    found, _ = estimated(expert("ab", 12, gap=2.0), expert("ab", 600, 4, 2.0, "more"), "ab", 2.0)
    assert found.on_known_classes.value < -2 * found.on_known_classes.error < 0


@pytest.mark.parametrize(("drawn_from", "falls_short"), [("cd", False), ("cdab", True)])
def test_a_batch_with_other_classes_under_its_labels_falls_short(drawn_from, falls_short):
    old = bank(expert("ab"), expert("cd"))
    before = replace(old.domains[0], recalls=dict.fromkeys("abcd", 0.98))
    training, held_out = (sample(drawn_from, 100, seed) for seed in (3, 4))
    made = clusters.fit("cd", TrainingSet.of(training.features, training.targets % 2), "more")
    held_out = replace(held_out, targets=held_out.targets % 2)
    trial = clusters.trial(
        bank(*old.experts, clusters.calibrated(made, held_out)), "more", held_out
    )
    found = estimate(before, trial.domain, [trial], classify(trial.domain, held_out.features).label)
    assert set(found.losses) == {"c", "d"}
    verdict = gate.decide([Comparison("more", shortfall=found.shortfall)], Policy())
    assert verdict.outcome == ("waiting" if falls_short else "passed")


@pytest.mark.parametrize(("old_seed", "overlaps"), [(1, ["old"]), (5, [])])
def test_a_batch_that_holds_an_earlier_ones_images_is_noticed(old_seed, overlaps):
    earlier, parts = sample("ab", 100, old_seed), [sample("ab", 100, 1), sample("ab", 30, 2)]
    made = clusters.fit("ab", TrainingSet.of(earlier.features, earlier.targets), "old")
    old = clusters.calibrated(made, sample("ab", 50, 9))
    held_out = Sample(*(torch.cat([getattr(p, k) for p in parts]) for k in ("features", "targets")))
    trial = clusters.trial(bank(old, expert("ab", name="new")), "new", held_out)
    assert compare(bank(old), [trial]).overlaps == overlaps
