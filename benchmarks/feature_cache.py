"""Lets a benchmark learn the same images many times, and run the trunk on each only once.

An image's features depend on nothing but the image, so every result stays the same.
"""

import hashlib
from collections.abc import Iterable
from itertools import batched
from pathlib import Path

import diskcache
import numpy as np
import torch

from expertbank.bank.trunk.graph import Graph

FOLDER = Path(__file__).resolve().parent.parent / "build" / "features"


def install() -> None:
    cache, run = diskcache.Cache(FOLDER, eviction_policy="none"), Graph.run

    def cached(graph: Graph, images: Iterable, size: int, into: torch.Tensor) -> torch.Tensor:
        trunk, done = hashlib.sha1(graph.model).hexdigest(), 0
        for batch in batched(images, 256):
            keys = [
                f"{trunk} {size} {i.shape} {hashlib.sha1(i.tobytes()).hexdigest()}" for i in batch
            ]
            missing = {key: i for key, i in zip(keys, batch, strict=True) if key not in cache}
            if missing:
                found = run(graph, missing.values(), size, torch.empty(len(missing), into.shape[1]))
                for key, features in zip(missing, found.numpy(), strict=True):
                    cache[key] = features.tobytes()
            rows = np.stack([np.frombuffer(cache[key], np.float32) for key in keys])
            into[done : (done := done + len(batch))] = torch.from_numpy(rows)
        return into

    Graph.run = cached
