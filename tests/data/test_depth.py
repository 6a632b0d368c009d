"""A task's images of more than 8 bits share one display range, in learning and in use."""

from pathlib import Path

import files
import numpy as np
import pytest
from PIL import Image

import expertbank
from expertbank.data.decoding import depth, media
from expertbank.pixels import FORMAT_2_RANGE, DisplayRange


def write(folder, tops, count, seed=0, dtype=np.uint16, offset=0):
    """One pattern in each class, with the given brightest value."""
    for number, (label, top) in enumerate(tops.items()):
        Path(folder, label).mkdir(parents=True, exist_ok=True)
        for index, image in enumerate(files.frames("clouds", count, 10 * seed + number)):
            values = (image[..., 0] / image[..., 0].max() * top + offset).astype(dtype)
            Image.fromarray(values).save(f"{folder}/{label}/{index}.tif")
    return folder


def brightest(dataset):
    rows = dataset.images
    return {
        label: {p.max() for p in dataset.pixels(rows[rows.label == label])}
        for label in dataset.classes
    }


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_dark_class_stays_dark(bits):
    dataset = files.ingest(write("task", {"bright": 2**bits - 1, "dark": 2**bits / 5}, 3))
    assert dataset.origin.scaling == (0, 2**bits - 1)
    assert brightest(dataset) == {"bright": {255}, "dark": {51}}


def test_signed_values_share_a_range_too():
    dataset = files.ingest(write("task", {"a": 2000, "b": 1000}, 3, dtype=np.int32, offset=-1500))
    levels = brightest(dataset)
    assert levels["a"] == {255} and max(levels["b"]) < 128


def test_one_image_from_a_deeper_scanner_darkens_no_other():
    write("task", {"usual": 4095}, 50)
    assert brightest(files.ingest(write("task", {"odd": 65535}, 1))) == {
        "odd": {255},
        "usual": {255},
    }


@pytest.mark.parametrize(("top", "white"), [(200, 255), (1000, 4095), (4096, 65535)])
def test_the_tasks_of_format_2_see_what_they_saw(top, white):
    values = np.full((64, 64), 100, np.uint16)
    values[0, 0] = top
    assert depth.DeepImage(values).range_under(FORMAT_2_RANGE) == DisplayRange(0, white)


def test_the_tasks_of_format_2_see_the_high_byte_of_deep_colour():
    values = np.random.default_rng(0).integers(0, 2**16, (64, 64, 3), np.uint16)
    image = depth.DeepImage(values, was_read_at_16_bits=True)
    assert np.array_equal(depth.Display([FORMAT_2_RANGE]).show(image), values >> 8)


def test_sixteen_bit_video_may_hold_twelve():
    grey = files.frames("dots", 1)[0][..., 0]
    files.video("a.avi", [(grey / 255 * 4095).round().astype(np.uint16)], pixel_format="gray16le")
    assert np.array_equal(next(media.read_file(Path("a.avi"))).pixels()[..., 0], grey)


def test_every_interface_shows_new_images_as_their_task_learned_them(tiny, home, tasks):
    """By itself, a dark image would be taken for a bright one of 10 bits."""
    tops = {"bright": 4000, "dark": 1000}
    expertbank.learn(write("task", tops, 40), "deep", domain="deep", settings=tiny)
    found = expertbank.predict(write("new", tops, 5, seed=1))
    assert [each.nearest for each in found] == ["bright"] * 5 + ["dark"] * 5
    assert expertbank.stream().push(np.asarray(Image.open("new/dark/0.tif"))).nearest == "dark"
    scored = expertbank.evaluate("task")
    assert (scored.images, scored.of().accuracy) == (4, 1)
