"""Views: training images as another scanner might have given them.

No view is mirrored or turned, as that would ruin a label such as "left lung".
"""

import io
import math
from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageFilter, ImageStat

from expertbank.pixels import Pixels
from expertbank.settings import LARGEST_SIDE, ChangeKind

CHANCE = 0.4
"""Each kind of change is in a view with this chance, so that views differ in kind and in degree."""
LEVELS = np.arange(256) / 255


def make_view(pixels: Pixels, seed: Sequence[int], kinds: Collection[ChangeKind]) -> Pixels:
    """Return the image under at least one of `kinds`, each at a random strength."""
    random, image = np.random.default_rng(seed), _to_image(pixels)
    for kind in draw_kinds(random, kinds):
        image = CHANGES[kind](image, random)
    return np.atleast_3d(np.array(image))


def draw_kinds(random: Generator, kinds: Collection[ChangeKind]) -> list[ChangeKind]:
    allowed = [kind for kind in CHANGES if kind in kinds]
    chosen = [kind for kind in allowed if random.random() < CHANCE]
    return chosen or [allowed[random.integers(len(allowed))]]


def crop(image: Image.Image, random: Generator) -> Image.Image:
    left, top, right, bottom = random.uniform(0, 0.1, 4) * (2 * image.size)
    box = (left, top, image.width - right, image.height - bottom)
    return image.resize(image.size, Image.Resampling.BICUBIC, box)


def tone(image: Image.Image, random: Generator) -> Image.Image:
    gamma, gain = math.exp(random.uniform(-0.55, 0.55)), random.uniform(0.7, 1.2)
    return _map_levels(image, gain * LEVELS**gamma)


def contrast(image: Image.Image, random: Generator) -> Image.Image:
    grey = np.mean(ImageStat.Stat(image).mean) / 255
    return _map_levels(image, grey + random.uniform(0.45, 1.4) * (LEVELS - grey))


def colour(image: Image.Image, random: Generator) -> Image.Image:
    """Change the white balance and the saturation. A grey image gets a tint, one time in two."""
    if image.mode == "L" and random.random() < 0.5:
        return image
    balanced = _map_levels(image.convert("RGB"), random.uniform(0.88, 1.12, (3, 1)) * LEVELS)
    return ImageEnhance.Color(balanced).enhance(random.uniform(0.65, 1.35))


def blur(image: Image.Image, random: Generator) -> Image.Image:
    """Soften the image, smear it as motion does, or sharpen it as scanners' own filters do."""
    side = math.sqrt(image.width * image.height)
    radius = random.uniform(0.2, 1) * max(1.8 * side / LARGEST_SIDE, 0.6)
    match random.choice(["soften", "smear", "sharpen"], p=[0.45, 0.35, 0.2]):
        case "soften":
            return image.filter(ImageFilter.GaussianBlur(radius))
        case "smear":
            return _smear(image, 2.5 * radius, random.uniform(0, math.pi))
    return image.filter(ImageFilter.UnsharpMask(radius, int(random.uniform(50, 150)), 0))


def resolution(image: Image.Image, random: Generator) -> Image.Image:
    """Reduce each axis by a factor of its own, and enlarge it again, smoothly or in blocks."""
    width, height = np.ceil(random.uniform(0.35, 0.95, 2) * image.size).astype(int).tolist()
    enlarging = Image.Resampling.BICUBIC if random.random() < 0.75 else Image.Resampling.NEAREST
    return image.resize((width, height), Image.Resampling.BILINEAR).resize(image.size, enlarging)


def noise(image: Image.Image, random: Generator) -> Image.Image:
    """Add grey noise or, one time in three, noise of its own to each colour."""
    channels = 3 if random.random() < 1 / 3 else 1
    grain = random.standard_normal((image.height, image.width, channels), np.float32)
    noisy = np.atleast_3d(np.asarray(image)) + random.uniform(1, 13) * grain
    return _to_image(noisy.round().clip(0, 255).astype(np.uint8))


def compression(image: Image.Image, random: Generator) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=int(random.uniform(20, 85)))
    return Image.open(file)


def _smear(image: Image.Image, reach: float, angle: float) -> Image.Image:
    """Average the image along a line that goes `reach` pixels either way."""
    margin, (width, height) = math.ceil(reach), image.size
    padded = np.pad(np.atleast_3d(np.asarray(image)), [(margin, margin)] * 2 + [(0, 0)], "edge")
    line = np.linspace(-reach, reach, 2 * margin + 1)[:, None] * [math.sin(angle), math.cos(angle)]
    corners = (line.round().astype(int) + margin).tolist()
    shifted = [padded[top : top + height, left : left + width] for top, left in corners]
    return _to_image(np.asarray(np.mean(shifted, axis=0, dtype=np.float32).round(), np.uint8))


def _to_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _map_levels(image: Image.Image, curves: np.ndarray) -> Image.Image:
    """Apply one curve (256,) to all channels, or one (3, 256) to each. Curves run from 0 to 1."""
    table = np.broadcast_to(255 * curves.clip(0, 1), (len(image.getbands()), 256))
    return image.point(table.round().astype(int).ravel().tolist())


CHANGES: dict[ChangeKind, Callable[[Image.Image, Generator], Image.Image]] = {
    "crop": crop,
    "tone": tone,
    "contrast": contrast,
    "colour": colour,
    "blur": blur,
    "resolution": resolution,
    "noise": noise,
    "compression": compression,
}
"""They are applied in this order, which is that of a scanner: optics, sensor, and then the file."""
