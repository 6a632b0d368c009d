"""Converts decoded images to 8-bit grey or RGB, with no side over `LARGEST_SIDE`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from expertbank.pixels import Pixels
from expertbank.settings import LARGEST_SIDE

BAND_PIXELS = 2**17  # A large array is converted this much at a time, and so is never copied whole.
REDUCING_GAP = 2
"""Whole blocks of pixels are averaged first, down to this many times the final size."""
Bytes = NDArray[np.uint8]


def from_image(image: Image.Image, pixel_aspect: float = 1.0) -> Pixels:
    """Convert and reduce an 8-bit image. `pixel_aspect` is a pixel's width over its height."""
    size = _final_size(*image.size, pixel_aspect)
    image = _opaque(image)
    if size != image.size:
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=REDUCING_GAP)
    return _as_pixels(image)


def from_bytes(values: Bytes, pixel_aspect: float = 1.0) -> Pixels:
    """Convert and reduce an array of shape (height, width), or with channels as a third axis."""
    return from_bands(values.__getitem__, values.shape, pixel_aspect)


def from_bands(band: Callable[[slice], Bytes], shape: Sequence[int], pixel_aspect: float) -> Pixels:
    """Give the very pixels that `from_image` would, from a function that returns some rows."""
    height, width = shape[:2]
    if height * width <= BAND_PIXELS:
        return from_image(_as_image(band(slice(None))), pixel_aspect)
    size = _final_size(width, height, pixel_aspect)
    across, down = (
        max(a // b // REDUCING_GAP, 1) for a, b in ((width, size[0]), (height, size[1]))
    )
    rows = down * max(BAND_PIXELS // (down * width), 1)
    bands = (_opaque(_as_image(band(slice(top, top + rows)))) for top in range(0, height, rows))
    reduced = Image.fromarray(np.vstack([np.asarray(e.reduce((across, down))) for e in bands]))
    box = (0, 0, width / across, height / down)
    return _as_pixels(reduced.resize(size, Image.Resampling.BICUBIC, box))


def stretch(values: NDArray[Any], black: float, white: float) -> Bytes:
    """Scale so that `black` becomes 0 and `white` 255. Values beyond them are clipped."""
    scaled = values.astype(np.float32)
    if black:
        scaled -= black
    scaled *= 255 / (white - black) if white != black else 0
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply the orientation tag of EXIF and TIFF, which runs from 1 to 8."""
    turned = values.swapaxes(0, 1) if 5 <= orientation <= 8 else values
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return turned[::down, ::across]


def _final_size(width: int, height: int, pixel_aspect: float) -> tuple[int, int]:
    across, down = width * max(pixel_aspect, 1), height * max(1 / pixel_aspect, 1)
    return min(round(across), LARGEST_SIDE), min(round(down), LARGEST_SIDE)


def _as_image(values: Bytes) -> Image.Image:
    return Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values)


def _opaque(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _as_pixels(image: Image.Image) -> Pixels:
    """Grey that was saved as colour gets one channel, as its grey twin has."""
    pixels = np.asarray(image).reshape(image.height, image.width, -1)
    red, *others = (pixels[..., channel].tobytes() for channel in range(pixels.shape[2]))
    return pixels[..., :1].copy() if others == [red, red] else pixels
