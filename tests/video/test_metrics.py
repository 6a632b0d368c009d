from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from expertbank.video import metrics


def labels(text):
    return np.array([-1 if letter == "." else "abc".index(letter) for letter in text])


def figures(given, truth):
    return metrics.measure([labels(given)], [labels(truth)], "abc")


def test_every_figure_by_hand():
    found = figures("aabaaaabbbbbbbb", "aaaaabbbbbccccc")
    assert {name: figure.value for name, figure in found.overall.items()} == pytest.approx(
        {
            "accuracy": 7 / 15,
            "balanced_accuracy": (4 / 5 + 3 / 5 + 0) / 3,
            "changes": 1000 * 3 / 15,
            "true_changes": 1000 * 2 / 15,
            "needless_changes": 1000 / 15,
            "edit_score": 1 - 2 / 4,  # abab -> abc
            "f1_10": 2 * 2 / 7,
            "f1_25": 2 * 2 / 7,  # IoU 2/5 and 3/10
            "f1_50": 0,
            "delay": 2,
            "missed_changes": 1 / 2,
        }
    )
    assert found.false_positives == {"a": 2, "b": 6, "c": 0}
    assert found.false_negatives == {"a": 1, "b": 2, "c": 5}
    assert found.overall["accuracy"].low is None


def test_unlabelled_frames_count_in_nothing():
    found = figures("aacbcabb", "aa....bb").overall
    assert [
        found[name].value for name in ("accuracy", "changes", "true_changes", "edit_score", "f1_50")
    ] == [1, 0, 0, 1, 1]
    assert "delay" not in found


def test_intervals_are_over_videos_and_not_frames():
    truth = labels("a" * 1000)
    accuracy = metrics.measure([truth, truth, truth + 1, truth + 1], [truth] * 4, "ab").overall[
        "accuracy"
    ]
    # This is Clopper and Pearson's interval for two of four.
    assert astuple(accuracy) == pytest.approx((0.5, 0.0676, 0.9324), abs=1e-4)


def test_one_patients_videos_count_once():
    truth = labels("a" * 100)
    found = metrics.measure([truth] * 6, [truth] * 6, "ab", patients=list("pppqqq")).overall
    assert found["accuracy"].low == pytest.approx(0.025 ** (1 / 2))
    assert found["needless_changes"].value == 0 < found["needless_changes"].high


def test_intervals_of_six_videos_hold_the_populations_figures():
    random, truth = np.random.default_rng(0), labels("a" * 150 + "b" * 150)

    def video():  # Most are nearly right, and a few are not.
        is_wrong = np.repeat(random.random(30) < random.beta(0.4, 3), 10)
        return np.where(is_wrong, 1 - truth, truth)

    def study(videos):
        return metrics.measure([video() for _ in range(videos)], [truth] * videos, "ab").overall

    population, studies = study(2000), [study(6) for _ in range(100)]
    for name in ("accuracy", "balanced_accuracy", "needless_changes", "edit_score", "f1_50"):
        held = [each[name].low <= population[name].value <= each[name].high for each in studies]
        assert np.mean(held) >= 0.93, name


@given(st.text("abc", min_size=1, max_size=30), st.data())
def test_only_the_truth_scores_full_marks(truth, data):
    given = data.draw(st.text("abc", min_size=len(truth), max_size=len(truth)))
    assert (metrics.score([labels(given)], [labels(truth)]) == 1) == (given == truth)
    found = figures(given, truth).overall
    assert 0 <= found["f1_50"].value <= found["f1_25"].value <= found["f1_10"].value <= 1
    assert found["edit_score"].value == figures(truth, given).overall["edit_score"].value
