"""What every decoder yields: frames in 8-bit grey or RGB, with no side over `LARGEST_SIDE`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from expertbank.data import limits
from expertbank.pixels import Pixels
from expertbank.settings import LARGEST_SIDE

DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
DEPTHS = (8, 12, 16)  # With finer steps, the dimmer images of one set would fall on either side.


class UnreadableError(Exception):
    """One file cannot be decoded. The message completes a sentence that starts with its name."""


class NotAnImageError(UnreadableError):
    """The file is sound as far as anyone can tell, and holds no picture."""


@dataclass(frozen=True, slots=True)
class Frame:
    pixels: Callable[[], Pixels]
    """This converts the frame, and is called only for the frames that are used."""
    index: int | None = None
    """The frame's number in its video, or None for a still image."""
    time: float | None = None
    patient: str = ""


def require_size(width: int, height: int) -> None:
    if width * height > limits.IMAGE_PIXELS:
        raise UnreadableError(
            f"has {width:,} × {height:,} pixels, over the limit of {limits.IMAGE_PIXELS:,}"
        )


def from_image(image: Image.Image, pixel_aspect: float = 1.0) -> Pixels:
    """Convert and reduce a PIL image. `pixel_aspect` is a pixel's width over its height."""
    if image.mode in DEEP_MODES:
        image = Image.fromarray(to_bytes(np.asarray(image)))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")

    shown = (image.width * max(pixel_aspect, 1), image.height * max(1 / pixel_aspect, 1))
    width, height = (min(round(side), LARGEST_SIDE) for side in shown)
    if (width, height) != image.size:
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    pixels = np.asarray(image).reshape(height, width, -1)
    return pixels[..., :1].copy() if _is_grey_in_colour(pixels) else pixels


def from_array(values: NDArray[Any], pixel_aspect: float = 1.0) -> Pixels:
    """Convert an array of shape (height, width) or (height, width, 3), of any numeric type."""
    return from_image(Image.fromarray(to_bytes(values)), pixel_aspect)


def to_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale to 0-255 without clipping.

    Whole numbers are taken to have the least of `DEPTHS` that holds the brightest, and fractions
    from 0 to 1 to span black to white. Any other image is stretched from its darkest to its
    brightest pixel.
    """
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise UnreadableError("has pixels that are not finite numbers")
    if values.dtype.kind in "iu" and low >= 0 and high < 2 ** DEPTHS[-1]:
        return stretch(values, 0, next(2**depth - 1 for depth in DEPTHS if high < 2**depth))
    return stretch(values, 0, 1) if low >= 0 and high <= 1 else stretch(values, low, high)


def stretch(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black) if white != black else 0
    return scaled.round(out=scaled).astype(np.uint8)


def _is_grey_in_colour(pixels: Pixels) -> bool:
    red, *others = (pixels[..., channel].tobytes() for channel in range(pixels.shape[2]))
    return others == [red, red]
