"""Finds an image again after it was resized or compressed, as a still from a video has been."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from expertbank.data.decoding.frames import Pixels

SIDE = 32
ALIKE = 0.95
"""The likeness from which two images are taken to be one."""
BLANK = 0.5  # Grey levels between neighbouring pixels of a thumbnail


class Gallery:
    """Compares the edges of thumbnails, less what its images share, such as a machine's overlay."""

    def __init__(self, images: Iterable[Pixels]) -> None:
        edges = _edges(images)
        self._centre, spread = edges.mean(axis=0), edges.std(axis=0)
        self._spread = spread + spread.mean() + BLANK
        self._prints = self._standardised(edges)

    def likeness(self, images: Sequence[Pixels]) -> float:
        """The highest correlation between any of these and any of the gallery's."""
        return float((self._standardised(_edges(images)) @ self._prints.T).max(initial=0))

    def _standardised(self, edges: NDArray[np.float32]) -> NDArray[np.float32]:
        prints = (edges[edges.std(axis=1) > BLANK] - self._centre) / self._spread
        prints /= np.linalg.norm(prints, axis=1, keepdims=True) + 1e-6
        return np.asarray(prints, dtype=np.float32)


def _edges(images: Iterable[Pixels]) -> NDArray[np.float32]:
    found = []
    for pixels in images:
        grey = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("F")
        small = np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        found.append((np.diff(small, axis=0)[:, 1:] + np.diff(small, axis=1)[1:]).ravel())
    return np.array(found, dtype=np.float32).reshape(-1, (SIDE - 1) ** 2)
