from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import expertbank
from expertbank.bank import input_size
from expertbank.bank.input_size import InputSize
from expertbank.data import synthetic
from expertbank.settings import Settings

THUMBNAILS, SCANS = InputSize(28, 112), InputSize(224, 224)


@pytest.mark.parametrize(
    "existing", [[], [[THUMBNAILS]], [[SCANS], [THUMBNAILS]], [[THUMBNAILS, InputSize(100, 112)]]]
)
@pytest.mark.parametrize(("side", "size"), [(4, 112), (28, 112), (64, 224), (100, 224)])
def test_the_side_decides_the_size_whatever_came_before(side, existing, size):
    assert input_size.choose(side, existing) == InputSize(side, size)


def test_images_like_those_of_a_task_with_an_unusual_size_get_that_size():
    assert [input_size.choose(side, [[InputSize(32, 128)]]).size for side in (30, 64)] == [128, 224]


@pytest.mark.slow
def test_thumbnails_and_scans_are_each_seen_at_their_own_size(tmp_path, tiny):
    random = np.random.default_rng(0)
    sides = {"small": 12, "large": 64}
    for task, patterns in {"small": ("stripes", "clouds"), "large": ("dots", "checks")}.items():
        for pattern, tint in zip(patterns, ((0, 0, 0), (40, 0, 0)), strict=True):
            (tmp_path / task / pattern).mkdir(parents=True)
            for index in range(50):
                pixels = synthetic.image(pattern, random, sides[task]) // 2 + np.uint8(tint)
                pixels = 255 - pixels if task == "large" else pixels
                Image.fromarray(pixels).save(tmp_path / task / pattern / f"{index}.png")
    settings = Settings.read(tiny)
    settings = replace(settings, trunk=replace(settings.trunk, size=None))
    for task in sides:
        expertbank.learn(task, task, settings=settings)
    Image.open("small/clouds/0.png").resize((96, 96), Image.Resampling.BICUBIC).save("enlarged.png")

    for task in sides:
        together, alone = expertbank.predict(task), expertbank.predict(task, task=task)
        assert [each.label for each in together] == [each.label for each in alone]
    assert expertbank.predict("enlarged.png")[0].label == "clouds"
