"""Clinical figures against scikit-learn and SciPy, and their intervals against simulations."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest, norm
from scores import answers, called, drawn
from sklearn import metrics

from expertbank import percentages
from expertbank.bank.bank import Label
from expertbank.evaluation.clinical.curves import Curves
from expertbank.evaluation.clinical.figures import ClinicalFigures
from expertbank.evaluation.clinical.paired import Paired
from expertbank.evaluation.clinical.patients import figures_by_patient, results_by_patient
from expertbank.evaluation.clinical.subgroups import subgroups
from expertbank.intervals import Mean, Measure, auc


@given(st.integers(0, 999))
def test_the_figures_are_those_of_scikit_learn(seed):
    found = drawn(np.random.default_rng(seed), 40, 1.5, 3, (0.5, 0.3, 0.2))
    found = replace(found, probabilities=found.probabilities.round(1))  # This makes ties.
    figures = ClinicalFigures.from_answers(found)
    balanced = metrics.balanced_accuracy_score(found.truth, found.nearest)
    assert figures.balanced_accuracy.value == approx(balanced)
    matrices = metrics.multilabel_confusion_matrix(found.truth, found.nearest)
    for label, (each, ((tn, fp), (fn, tp))) in enumerate(
        zip(figures.classes, matrices, strict=True)
    ):
        area = metrics.roc_auc_score(found.truth == label, found.probabilities[:, label])
        measures = each.sensitivity, each.specificity, each.ppv, each.npv, each.auc
        expected = tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn), area
        assert [measure.value for measure in measures] == approx(expected)
        assert all(0 <= m.low <= m.value <= m.high <= 1 and m.low < m.high for m in measures)


@given(st.integers(0, 30), st.integers(0, 30), st.sampled_from([1, 7]))
def test_patients_who_are_each_right_or_wrong_get_the_exact_binomial_interval(right, wrong, images):
    patients = np.repeat(np.arange(right + wrong + 1), images)
    found = Mean.of(patients < right, patients).measure()
    assert (found.low, found.high) == approx(binomtest(right, right + wrong + 1).proportion_ci())


def test_a_perfect_score_on_ten_images_is_far_from_certain():
    figures = ClinicalFigures.from_answers(called([0] * 5 + [1] * 5, [0] * 5 + [1] * 5))
    assert figures.balanced_accuracy == Measure(1, approx(0.025 ** (1 / 10)), 1)
    assert figures.classes[0].auc.low < 0.65


def test_a_figure_on_which_no_image_bears_has_no_value():
    (only,) = ClinicalFigures.from_answers(called([0, 0], [1, 1])).classes
    assert only.specificity == only.ppv == only.npv == only.auc == Measure(None, 0, 1)


@pytest.mark.parametrize(
    ("patients", "most_images", "gap"),
    [(10, 1, 3), (10, 20, 2), (60, 1, 1), (60, 20, 4), (300, 8, 2)],
)
def test_intervals_hold_the_truth_95_times_in_100(patients, most_images, gap):
    random, held = np.random.default_rng(0), []
    truths = norm.cdf(gap / 2**0.5), norm.cdf(gap / 2**0.5), norm.cdf(gap)
    for _ in range(300):
        figures = ClinicalFigures.from_answers(
            drawn(random, patients, gap, most_images, (0.3, 0.7))
        )
        found = figures.balanced_accuracy, figures.classes[0].sensitivity, figures.classes[0].auc
        held.append([m.low <= truth <= m.high for m, truth in zip(found, truths, strict=True)])
    coverage = np.mean(held, axis=0)
    assert coverage.min() >= 0.93
    assert patients < 300 or coverage.max() <= 0.99, "With many patients they must not be wide."


@pytest.mark.parametrize(("positives", "missed"), [(10, 0.2), (20, 0.12), (30, 0.1)])
def test_an_auc_allows_for_a_subtype_that_is_missed_altogether(positives, missed):
    random, rows, held = np.random.default_rng(0), np.arange(positives + 200), 0
    for _ in range(500):
        scores = np.append(np.where(random.random(positives) < missed, -1, 1), np.zeros(200))
        found = auc(scores, rows, rows < positives, rows >= positives).measure()
        held += found.low <= 1 - missed <= found.high
    assert held >= 0.94 * 500


def test_another_domains_images_flatter_no_specificity_and_an_unlearned_class_harms_it():
    found = called([0, 1, 1, 2, 2, 2, -1], [0, 0, 1, 2, 2, 2, 0])
    found = replace(found, labels=[*found.labels[:2], Label("other", "c")])
    first = ClinicalFigures.from_answers(found).classes[0]
    assert (first.specificity.value, first.ppv.value) == approx((1 / 3, 1 / 3))


def test_unknown_and_referred_images_are_counted_apart():
    rows = np.arange(10)
    found = replace(called([0] * 10, [1] * 4 + [0] * 6), unknown=rows < 1, refer=rows < 3)
    figures = ClinicalFigures.from_answers(found)
    assert (figures.unknown.images, figures.referred.images) == (1, 3)
    assert (figures.balanced_accuracy.value, figures.accuracy_unreferred.value) == approx(
        (0.6, 6 / 7)
    )


def test_healthy_images_do_not_outvote_a_patients_diseased_one():
    found = called([0, 0, 1, 0, 0, 0, 0], [0, 0, 1, 0, 1, 0, 0], groups=[0, 0, 0, 1, 1, 2, 2])
    diseased = figures_by_patient(found)[1]
    assert (diseased.sensitivity.value, diseased.specificity.value) == (1, 0.5)
    worst = results_by_patient(found, list("xxxyyzz"), list("aabaaaa"))[0]
    assert (worst.patient, worst.images, worst.right, worst.nearest) == ("y", 2, 1, ["a", "b"])
    assert figures_by_patient(replace(found, patients=np.full(7, -1))) == []


def test_a_thinned_roc_curve_keeps_its_area():
    found = drawn(np.random.default_rng(0), 20_000, 1)
    points = np.array(Curves.of(found, "letters").classes[0].roc)
    assert len(points) <= 401
    assert metrics.auc(*points.T) == approx(found.test_for(0).auc().value, abs=0.003)


def test_a_worse_site_is_pointed_out_but_not_another_mix_of_classes():
    truth = np.repeat([0, 1, 0, 1], [180, 20, 20, 180])
    sites, is_hard = np.repeat(["north", "south"], 200), (truth == 1) & (np.arange(400) % 2 == 0)
    assert not any(g.worse for g in subgroups(called(truth, truth * ~is_hard), "site", sites))
    missed = (truth == 1) & (sites == "north") & (np.arange(400) % 2 == 0)
    north, south = subgroups(called(truth, truth * ~missed), "site", sites)
    assert [(gap.label, gap.own, gap.others) for gap in north.worse] == [
        (None, 0.75, 1),
        ("b", 0.5, 1),
    ]
    assert south.worse == []


def test_a_site_that_shares_no_class_is_not_called_fine_and_its_referrals_still_count():
    truth = np.repeat([0, 1], 50)
    found = replace(called(truth, truth), refer=truth == 1)
    north, south = subgroups(found, "site", np.repeat(["north", "south"], 50))
    assert not north.is_compared and north.worse == []
    assert [(gap.figure, gap.own) for gap in south.worse] == [("referred", 1)]


def test_sites_that_are_alike_are_seldom_pointed_out():
    random, alarms = np.random.default_rng(0), 0
    for found in (drawn(random, 200, 1.5, 6) for _ in range(60)):
        sites = (found.groups % 5).astype(str)
        alarms += any(each.worse for each in subgroups(found, "site", sites))
    assert alarms <= 3


def test_a_paired_difference_is_seen_where_the_two_intervals_overlap():
    truth, rows = np.arange(400) % 2, np.arange(400)
    before, after = (
        called(truth, np.where(rows < wrong, 1 - truth, truth)) for wrong in (112, 100)
    )
    paired = Paired.of(before, after)
    accuracy = paired.balanced_accuracy
    assert (paired.now_right, paired.now_wrong, accuracy.change.value) == (12, 0, approx(0.03))
    assert accuracy.change.low > 0 and accuracy.after.low < accuracy.before.value
    same = Paired.of(after[:10], after[:10]).balanced_accuracy.change
    assert same.value == 0 and same.high > 0.2


def test_a_class_of_the_same_name_in_another_domain_is_not_compared():
    before, after = called([0, 1, 1], [0, 1, 0]), called([0, 1, 2], [0, 1, 2])
    after = replace(after, labels=[*after.labels[:2], Label("other", "b")])
    assert Paired.of(before, after).images == 2
    renamed = replace(before, labels=[Label("alphabet", name) for name in "ab"])
    assert Paired.of(renamed, before).images == 3


def test_two_versions_may_number_their_classes_differently():
    logits = np.random.default_rng(0).normal(size=(30, 2))
    after, before = (
        answers(np.arange(30) % 2, logits),
        answers(1 - np.arange(30) % 2, logits[:, ::-1]),
    )
    for each in Paired.of(before, after).classes:
        assert (each.sensitivity.change.value, each.auc.change.value) == approx((0, 0))


@given(st.floats(0, 1) | st.floats(0.999, 1))
def test_nothing_is_rounded_up_to_certainty(share):
    assert (percentages.percent(share) == "100.0%") == (share == 1)
    assert (percentages.percent(share) == "0.0%") == (share == 0)
    assert not percentages.confidence(share).startswith("100")
    assert share - 1.1e-4 <= percentages.rounded_confidence(share) < 1
