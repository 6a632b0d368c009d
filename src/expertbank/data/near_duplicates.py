"""Finds an image again after it was resized or compressed, as a still from a video has been."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from expertbank.pixels import Pixels

SIDE = 32
SAME_IMAGE = 0.95
"""Two images with at least this similarity are taken to be one."""
BLANK = 0.5  # A thumbnail whose neighbouring pixels differ by fewer grey levels is blank.


class Gallery:
    """Compares images by their thumbnails' edges, ignoring what all share, such as an overlay."""

    def __init__(self, images: Iterable[Pixels]) -> None:
        edges = _edges(images)
        self._centre, spread = edges.mean(axis=0), edges.std(axis=0)
        self._spread = spread + spread.mean() + BLANK
        self._descriptors = self._standardised(edges)

    def similarity(self, images: Sequence[Pixels]) -> float:
        """Return the highest correlation between any of these images and any of the gallery's."""
        return float((self._standardised(_edges(images)) @ self._descriptors.T).max(initial=0))

    def _standardised(self, edges: NDArray[np.float32]) -> NDArray[np.float32]:
        scaled = (edges[edges.std(axis=1) > BLANK] - self._centre) / self._spread
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-6
        return np.asarray(scaled, dtype=np.float32)


def _edges(images: Iterable[Pixels]) -> NDArray[np.float32]:
    found = []
    for pixels in images:
        grey = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("F")
        small = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        found.append((np.diff(small, axis=0)[:, 1:] + np.diff(small, axis=1)[1:]).ravel())
    return np.array(found, dtype=np.float32).reshape(-1, (SIDE - 1) ** 2)
