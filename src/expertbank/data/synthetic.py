"""Synthetic textures, for the demo and for tests. They show no tissue and no patient."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 32
Plane = NDArray[np.float64]

# Each maps coordinates, already turned and scaled at random, to values from -1 to 1.
PATTERNS: dict[str, Callable[[Plane, Plane], Plane]] = {
    "stripes": lambda x, y: np.sin(x),
    "checks": lambda x, y: np.sign(np.sin(x) * np.sin(y)),
    "rings": lambda x, y: np.sin(2 * np.hypot(x, y)),
    "dots": lambda x, y: 2 * ((np.cos(x) + np.cos(y)) > 1.1) - 1.0,
    "mesh": lambda x, y: 2 * (np.maximum(np.cos(x), np.cos(y)) > 0.8) - 1.0,
    "spokes": lambda x, y: np.sin(9 * np.arctan2(y, x)),
    "waves": lambda x, y: np.sin(x + 2 * np.sin(y)),
    "clouds": lambda x, y: np.sin(x / 3) * np.cos(y / 4),
}
TASKS = {
    "lines": ("stripes", "checks", "rings"),
    "cells": ("dots", "mesh", "spokes"),
    "flows": ("waves", "clouds"),
}


def image(pattern: str, random: np.random.Generator, side: int = SIDE) -> NDArray[np.uint8]:
    """(side, side, 3): a pattern at a random angle, scale, place and tint, under noise."""
    axis = np.linspace(-1, 1, side) * random.uniform(10, 16)
    x, y = np.meshgrid(axis + random.uniform(-4, 4), axis + random.uniform(-4, 4))
    turned = (x + 1j * y) * np.exp(1j * random.uniform(0, np.pi))
    texture = PATTERNS[pattern](turned.real, turned.imag)[..., None] * random.uniform(30, 60)
    tint = random.normal((170, 120, 160), 12)
    return (tint + texture + random.normal(0, 12, (side, side, 3))).clip(0, 255).astype(np.uint8)


def write_tasks(folder: Path) -> None:
    """A folder for each of `TASKS`, and `held-out`, with other images of them all."""
    for task, patterns in TASKS.items():
        write_task(folder / task, patterns, 150)
    write_task(folder / "held-out", list(PATTERNS), 40, seed=1)


def write_task(folder: Path, patterns: Sequence[str], images: int, seed: int = 0) -> Path:
    """Class folders, with `images` of each pattern."""
    for pattern in patterns:
        random = np.random.default_rng([seed, zlib.crc32(pattern.encode())])
        (folder / pattern).mkdir(parents=True, exist_ok=True)
        for index in range(images):
            file = folder / pattern / f"synthetic-{index:04}.png"
            Image.fromarray(image(pattern, random)).save(file)
    return folder
