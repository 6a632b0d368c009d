"""Finds images that are nearly the same: copies that were resized, and neighbouring frames.

Images are compared by the edges of their thumbnails, without what all share, such as an overlay.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from expertbank.pixels import Pixels

SIDE = 32
EDGES = (SIDE - 1) ** 2
SAME_IMAGE, NEAR_COPY, SAME_SCENE = 0.95, 0.9, 0.8
"""The least similarity of a video's frame to its still, of a copy to its original, and of two
images that must stay in one split."""
BLANK = 0.5  # A thumbnail whose neighbouring pixels differ by fewer grey levels is blank.
UNIT = 1000
"""Descriptors are whole numbers with this length, so every machine finds the same similarities."""
SKETCH, SKETCH_ERROR = 128, 0.1
"""A search compares this many random projections first, which err by less than that."""
LEAF, TREES = 2048, 10
"""More images than a leaf holds are divided at random, this many times, and compared in leaves."""
Floats = NDArray[np.float32]


def thumbnail(pixels: Pixels) -> bytes:
    grey = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("L")
    return grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes()


class Gallery:
    def __init__(self, thumbnails: Iterable[bytes]) -> None:
        self._thumbnails = _stacked(thumbnails)
        edges = _edges(self._thumbnails[:: len(self._thumbnails) // LEAF + 1]).astype(np.float64)
        self._centre, spread = edges.mean(axis=0), edges.std(axis=0)
        self._spread = spread + spread.mean() + BLANK

    def similarity(self, images: Sequence[Pixels]) -> float:
        """Return the highest correlation between any of these images and any of the gallery's."""
        new = self._describe(_stacked(map(thumbnail, images)))
        return max(float((new @ part.T).max(initial=0)) for part in self._parts()) / UNIT**2

    def scenes(self) -> NDArray[np.intp]:
        """Return a number (N,) that the images share which a chain of similar ones connects."""
        # The signs come from a hash, as a library's random numbers may change with its version.
        signs = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(EDGES * SKETCH // 8), "u1"))
        projection = 2 * signs.reshape(EDGES, SKETCH).astype(np.float32) - 1
        sketches = np.concatenate([part @ projection for part in self._parts()])
        unit = sketches / (np.linalg.norm(sketches, axis=1, keepdims=True) + 1)
        count = len(sketches)
        links = [np.stack([np.arange(count)] * 2)]
        for tree in range(TREES if count > LEAF else 1):
            for leaf in _leaves(np.arange(count), sketches, tree * SKETCH // TREES):
                rough = unit[leaf] @ unit[leaf].T
                np.fill_diagonal(rough, 0)
                if len(rows := leaf[rough.max(axis=1) >= SAME_SCENE - SKETCH_ERROR]):
                    close = self._describe(self._thumbnails[rows])
                    scene = connected_components(csr_array(_are_alike(close, close, SAME_SCENE)))[1]
                    links.append(np.stack([rows, rows[np.unique(scene, True)[1]][scene]]))
        pairs = np.concatenate(links, axis=1)
        graph = csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
        return np.asarray(connected_components(graph, directed=False)[1])

    def has_copy(self, rows: Sequence[int], among: Sequence[int]) -> list[bool]:
        """Tell of each of the images at `rows` whether one of those `among` is nearly the same."""
        others = self._describe(self._thumbnails[list(among)])
        found = (_are_alike(part, others, NEAR_COPY).any(axis=1) for part in self._parts(rows))
        return [bool(each) for part in found for each in np.ravel(part)]

    def _parts(self, rows: Sequence[int] | None = None) -> Iterator[Floats]:
        chosen = self._thumbnails if rows is None else self._thumbnails[list(rows)]
        return (self._describe(chosen[at : at + LEAF]) for at in range(0, len(chosen), LEAF))

    def _describe(self, thumbnails: NDArray[np.uint8]) -> Floats:
        edges = _edges(thumbnails)
        scaled = (edges - self._centre.astype(np.float32)) / self._spread.astype(np.float32)
        is_shown = edges.std(axis=1, keepdims=True) > BLANK
        scaled *= (
            is_shown * np.float32(UNIT) / (np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-6)
        )
        return np.asarray(scaled.round(out=scaled), dtype=np.float32)


def _are_alike(first: Floats, second: Floats, least: float) -> NDArray[np.bool_]:
    return np.asarray(first @ second.T >= least * UNIT**2)


def _leaves(rows: NDArray[np.intp], sketches: Floats, axis: int) -> Iterator[NDArray[np.intp]]:
    """Halve the rows along one projection after another. Similar images tend to stay together."""
    if len(rows) <= LEAF:
        yield rows
        return
    for half in np.array_split(rows[sketches[rows, axis % SKETCH].argsort(stable=True)], 2):
        yield from _leaves(half, sketches, axis + 1)


def _stacked(thumbnails: Iterable[bytes]) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join(thumbnails), np.uint8).reshape(-1, SIDE, SIDE)


def _edges(thumbnails: NDArray[np.uint8]) -> Floats:
    """Return the sum (N, EDGES) of the steps down and across."""
    grey = thumbnails.astype(np.int16)
    steps = 2 * grey[:, 1:, 1:] - grey[:, :-1, 1:] - grey[:, 1:, :-1]
    return steps.reshape(-1, EDGES).astype(np.float32)
