"""Stills that are nearly the same stay in one split."""

from pathlib import Path

import files
import numpy as np
import pytest
from PIL import Image

from expertbank.data import near_duplicates
from expertbank.data.near_duplicates import Gallery, thumbnail
from expertbank.settings import DataSettings, Settings


def clips(count, length, seed=0):
    """Each is one random scene, under new noise and brightness in each frame."""
    random = np.random.default_rng(seed)
    scenes = random.normal(120, 30, (count, 1, 32, 32))
    changes = random.normal(0, 5, (count, length, 32, 32)) + random.normal(
        0, 9, (count, length, 1, 1)
    )
    return (scenes + changes).clip(0, 255).astype(np.uint8)


def write(folder, made):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for clip, frame in np.ndindex(made.shape[:2]):
        Image.fromarray(made[clip, frame]).save(f"{folder}/{clip}-{frame}.png")


@pytest.mark.parametrize("leaf", [2048, 64])
def test_the_search_finds_each_clip_and_joins_no_two(leaf, monkeypatch):
    monkeypatch.setattr(near_duplicates, "LEAF", leaf)
    scenes = Gallery(map(thumbnail, clips(200, 3).reshape(-1, 32, 32, 1))).scenes().reshape(200, 3)
    assert (scenes == scenes[:, :1]).all() and len(set(scenes[:, 0])) == 200


def test_a_clip_is_on_one_side_and_the_digest_does_not_depend_on_it():
    write("task/x", clips(20, 4))
    grouped = files.ingest("task")
    apart = files.ingest("task", settings=Settings(data=DataSettings(near_duplicates=False)))
    for dataset, most in ((grouped, 1), (apart, 3)):
        rows = dataset.images
        assert rows.groupby(rows.file.str.partition("-")[0]).split.nunique().max() == most
    assert grouped.images.group.nunique() == 20 and grouped.digest == apart.digest


def test_a_training_image_that_copies_a_given_test_image_is_left_out():
    made = clips(20, 2)
    write("task/train/x", made[:, :1])
    write("task/test/x", made[:2, 1:])
    table = files.ingest("task").table
    assert sorted(table.file[table.split == ""]) == ["train/x/0-0.png", "train/x/1-0.png"]


def test_a_class_that_looks_alike_throughout_can_still_be_split():
    write("task/x", clips(1, 50))
    write("task/y", clips(1, 50, seed=1))
    rows = files.ingest("task").images
    assert rows.looks_alike.all() and set(rows.split) == {"train", "val", "test"}
