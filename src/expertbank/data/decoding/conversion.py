"""Converts decoded images to 8-bit grey or RGB, with no side over `LARGEST_SIDE`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from expertbank.pixels import Pixels
from expertbank.settings import LARGEST_SIDE

BLOCK_VALUES = 2**18  # This many are scaled at a time, so that no large copy is made.


def from_image(image: Image.Image, pixel_aspect: float = 1.0) -> Pixels:
    """Convert and reduce an 8-bit image. `pixel_aspect` is a pixel's width over its height."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    if image.mode not in ("L", "RGB"):
        image = image.convert("RGB")

    shown = (image.width * max(pixel_aspect, 1), image.height * max(1 / pixel_aspect, 1))
    width, height = (min(round(side), LARGEST_SIDE) for side in shown)
    if (width, height) != image.size:
        image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    pixels = np.asarray(image).reshape(height, width, -1)
    return pixels[..., :1].copy() if _is_grey_in_colour(pixels) else pixels


def from_bytes(values: NDArray[np.uint8], pixel_aspect: float = 1.0) -> Pixels:
    """Convert and reduce an array of shape (height, width), or with channels as a third axis."""
    grey = values[..., 0] if values.shape[2:] == (1,) else values
    return from_image(Image.fromarray(grey), pixel_aspect)


def stretch(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    """Scale so that `black` becomes 0 and `white` 255. Values beyond them are clipped."""
    stretched = np.empty(values.shape, np.uint8)
    rows = max(BLOCK_VALUES * len(values) // values.size, 1)
    for top in range(0, len(values), rows):
        block = values[top : top + rows].astype(np.float32)
        block -= black
        block *= 255 / (white - black) if white != black else 0
        stretched[top : top + rows] = block.round(out=block).clip(0, 255, out=block)
    return stretched


def upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply the orientation tag of EXIF and TIFF, which runs from 1 to 8."""
    turned = values.swapaxes(0, 1) if 5 <= orientation <= 8 else values
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return turned[::down, ::across]


def _is_grey_in_colour(pixels: Pixels) -> bool:
    red, *others = (pixels[..., channel].tobytes() for channel in range(pixels.shape[2]))
    return others == [red, red]
