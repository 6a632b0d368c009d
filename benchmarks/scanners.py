"""Twelve ways in which another scanner's images might differ, for testing and never for training.

They are written with Pillow and NumPy, and share no code with the views that expertbank trains on.
Lengths are in pixels of an image that is 224 across.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

Change = Callable[[Image.Image], Image.Image]


def on_values(function: Callable[[np.ndarray], np.ndarray]) -> Change:
    """Make a change from a function of (height, width, channels) values between 0 and 1."""

    def change(image: Image.Image) -> Image.Image:
        values = function(np.atleast_3d(np.asarray(image)) / 255)
        return Image.fromarray(np.uint8(255 * values.clip(0, 1) + 0.5).squeeze())

    return change


def pixels(image: Image.Image, length: float) -> float:
    return length * (image.width * image.height) ** 0.5 / 224


def colour_cast(values: np.ndarray) -> np.ndarray:
    return values * np.array([1.08, 1, 0.9]) if values.shape[2] == 3 else 0.1 + 0.9 * values


def noise(values: np.ndarray) -> np.ndarray:
    return values + np.random.default_rng(int(values.sum())).normal(0, 8 / 255, values.shape)


def vignette(values: np.ndarray) -> np.ndarray:
    rows, columns = (np.linspace(-1, 1, length) ** 2 for length in values.shape[:2])
    return values * (1 - 0.2 * (rows[:, None] + columns))[..., None]


def shake(values: np.ndarray) -> np.ndarray:
    """Smear the image sideways over about five pixels."""
    reach, width = max(round(2 * values.shape[1] / 224), 1), values.shape[1]
    padded = np.pad(values, ((0, 0), (reach, reach), (0, 0)), "edge")
    return np.mean([padded[:, start : start + width] for start in range(2 * reach + 1)], axis=0)


def halve(image: Image.Image) -> Image.Image:
    return image.reduce(2).resize(image.size, Image.Resampling.BILINEAR)


def compress(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


def tilt(image: Image.Image) -> Image.Image:
    """Turn the image by 6 degrees, and cut off the corners that this leaves empty."""
    turned = image.rotate(6, Image.Resampling.BICUBIC)
    margin = 0.06 * max(image.size)
    box = (margin, margin, image.width - margin, image.height - margin)
    return turned.resize(image.size, Image.Resampling.BICUBIC, box)


CHANGES: dict[str, Change] = {
    "darker": on_values(lambda values: 0.8 * values**1.5),
    "brighter": on_values(lambda values: values**0.7),
    "flatter": lambda image: ImageEnhance.Contrast(image).enhance(0.6),
    "colour cast": on_values(colour_cast),
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(pixels(image, 1.2))),
    "half resolution": halve,
    "noise": on_values(noise),
    "JPEG 40": compress,
    "vignette": on_values(vignette),
    "tilt": tilt,
    "32 grey levels": lambda image: ImageOps.posterize(image, 5),
    "shake": on_values(shake),
}
UNTRAINED_KINDS = ["vignette", "tilt", "32 grey levels"]
TRAINED_KINDS = [kind for kind in CHANGES if kind not in UNTRAINED_KINDS]
