"""The views of a task's images, and the folds that hold them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from expertbank.data.dataset import Dataset
from expertbank.data.examples import Examples, choose_views, deal_folds
from expertbank.data.layouts.listing import Selection
from expertbank.data.views import make_view
from expertbank.settings import CHANGE_KINDS, Settings, ViewSettings

SEEDS = st.tuples(st.integers(0, 10_000))


def marked(height=40, width=60, channels=3):
    """A grey image with a bright patch at the top left."""
    pixels = np.full((height, width, channels), 90, np.uint8)
    pixels[: height // 2, : width // 2] = 170
    return pixels


@given(SEEDS, st.sampled_from([(1, 1, 1), (1, 9, 3), (9, 1, 1), (28, 28, 3), (150, 200, 1)]))
def test_a_view_has_its_images_size_and_is_the_same_every_time(seed, shape):
    view = make_view(marked(*shape), seed, CHANGE_KINDS)
    assert (view.dtype, view.shape[:2]) == (np.uint8, shape[:2]) and view.shape[2] in (1, 3)
    assert np.array_equal(view, make_view(marked(*shape), seed, CHANGE_KINDS))


@given(SEEDS)
def test_no_view_is_mirrored_or_turned(seed):
    quarters = make_view(marked(), seed, CHANGE_KINDS).reshape(2, 20, 2, 30, -1).mean((1, 3, 4))
    assert quarters.argmax() == 0


@pytest.mark.parametrize("kind", CHANGE_KINDS)
def test_each_kind_changes_an_image(kind):
    image = marked() + np.random.default_rng(0).integers(0, 30, (40, 60, 3), np.uint8)
    unchanged = [np.array_equal(make_view(image, (seed,), [kind]), image) for seed in range(20)]
    assert np.mean(unchanged) < 0.25


@given(SEEDS)
def test_brightness_and_colour_stay_where_they_are_the_finding(seed):
    image = np.broadcast_to(np.uint8([150, 90, 60]), (64, 64, 3)).copy()
    kinds = ViewSettings(without=("tone", "contrast", "colour")).kinds
    assert make_view(image, seed, kinds).mean((0, 1)) == pytest.approx([150, 90, 60], abs=6)


def table(**counts):
    labels = [label for label, count in counts.items() for _ in range(count)]
    return pd.DataFrame({"label": labels, "group": map(str, range(len(labels))), "view": 0})


def test_a_large_task_gets_a_bounded_number_of_views_and_its_rare_class_gets_all():
    views = choose_views(table(common=3800, rare=45), ViewSettings(per_image=3, per_task=1000))
    assert views.label.value_counts().to_dict() == {"common": 500, "rare": 135}
    assert views[views.label == "common"].group.is_unique


@pytest.mark.parametrize("asked", [{"per_image": 0}, {"per_task": 0}, {"without": CHANGE_KINDS}])
def test_views_can_be_turned_off(asked):
    assert choose_views(table(a=5, b=5), ViewSettings(**asked)).empty


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("stuvwxyz")), min_size=1), SEEDS)
def test_a_patient_is_in_one_fold_whatever_the_order_of_the_rows(rows, seed):
    images = pd.DataFrame(rows, columns=["label", "group"])
    folds = deal_folds(images, 5, *seed)
    assert (images.assign(fold=folds).groupby("group").fold.nunique() == 1).all()
    assert deal_folds(images[::-1], 5, *seed) == folds[::-1]


def test_every_fold_gets_its_share_of_a_rare_class():
    images = table(common=500, rare=10)
    sizes = images.assign(fold=deal_folds(images, 5, 0)).groupby(["label", "fold"]).size()
    assert (sizes["common"].tolist(), sizes["rare"].tolist()) == ([100] * 5, [2] * 5)


def test_a_view_stays_in_its_images_fold_and_the_test_split_has_none(tasks, tmp_path):
    data = Dataset.ingest(str(tasks["third"]), Selection(), Settings(), tmp_path)
    examples = Examples.of(data, Settings())
    by_image = examples.rows.groupby("fingerprint")
    assert set(by_image.groups) == set(data.images.fingerprint) - set(
        data.split("test").fingerprint
    )
    assert (by_image[["fold", "split", "group", "label"]].nunique() == 1).all(axis=None)
    image, *views = (examples[row] for row in next(iter(by_image.groups.values())))
    assert np.array_equal(image, data.pixels(data.learned)[0])
    assert len({each.tobytes() for each in (image, *views)}) == 4
