"""Files for the speed benchmarks, made from the real data."""

import shutil
from itertools import cycle, permutations, product
from pathlib import Path
from random import Random
from typing import NamedTuple

import harness
import numpy as np
import suite_data
from PIL import Image

DATA = harness.data_folder()


def pathmnist(split: str) -> tuple[np.ndarray, np.ndarray]:
    arrays = np.load(DATA / "pathmnist.npz")
    return arrays[f"{split}_images"], arrays[f"{split}_labels"][:, 0]


def shuffled_pathmnist() -> list[np.ndarray]:
    arrays = pathmnist("train")
    order = np.random.default_rng(0).permutation(len(arrays[0]))
    return [each[order] for each in arrays]


class Thumbnails(NamedTuple):
    """One task, in memory."""

    pixels: np.ndarray
    labels: np.ndarray
    domain: str = "kind-0"


def thumbnails(folder: Path, count: int) -> Path:
    """Write PNG files of all nine classes, from the validation and test splits."""
    if not folder.exists():
        folder.mkdir(parents=True)
        images = np.concatenate([pathmnist(split)[0] for split in ("test", "val")])
        for index in range(count):
            Image.fromarray(images[index % len(images)]).save(folder / f"{index}.png")
    return folder


def sites(count: int, per_class: int) -> list[Thumbnails]:
    """Return tasks of three classes each, which share no image. Their classes recur."""
    (images, labels), tasks = pathmnist("train"), []
    for site in range(count):
        turn, first = site // 3 * per_class, 3 * (site % 3)
        classes = (np.flatnonzero(labels == label) for label in range(first, first + 3))
        rows = np.concatenate([own[turn : turn + per_class] for own in classes])
        tasks.append(Thumbnails(images[rows], labels[rows].astype(str)))
    return tasks


def in_ten_kinds(tasks: list[Thumbnails]) -> list[Thumbnails]:
    """Deal tasks to ten domains, whose images have their colours swapped, inverted or both."""
    kinds = list(product((0, 255), permutations(range(3))))[:10]
    return [
        Thumbnails(task.pixels[..., order] ^ np.uint8(mask), task.labels, f"kind-{number % 10}")
        for number, (task, (mask, order)) in enumerate(zip(tasks, cycle(kinds), strict=False))
    ]


def fine_classes(count: int, per_task: int = 10, per_class: int = 60) -> list[Thumbnails]:
    """Return tasks with so many classes in all. A class is one tissue at one brightness."""
    images, labels = pathmnist("train")
    ordered = np.lexsort((images.mean(axis=(1, 2, 3)), labels))
    classes = np.stack([own[:per_class] for own in np.array_split(ordered, count)])
    tasks = np.random.default_rng(0).permutation(count).reshape(-1, per_task)
    return [
        Thumbnails(images[classes[own].ravel()], np.repeat([f"c{c}" for c in own], per_class))
        for own in tasks
    ]


def write_task(task: Thumbnails, folder: Path) -> Path:
    for index, (image, label) in enumerate(zip(task.pixels, task.labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{index}.png")
    return folder


def learned(source: Path, folder: Path) -> Path:
    """Learn a source into a store in `folder`, unless it has one, and return that folder."""
    if not (folder / "home").exists():
        harness.expertbank("learn", source, "--task", "task", folder=folder)
    return folder


def scans(folder: Path, count: int) -> Path:
    """Copy a random draw of the suite's files."""
    every = [scan.path for name in suite_data.TASKS for scan in suite_data.scans(name)]
    return copied(Random(0).sample(every, count), folder)


def copied(files: list[Path], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for index, file in enumerate(files):
        shutil.copyfile(file, folder / f"{index}{file.suffix}")
    return folder


def photographs(folder: Path, per_class: int) -> Path:
    """Class folders of OCT scans, enlarged to JPEG files of 12 megapixels in colour."""
    rows = (DATA / "oct" / "labels.csv").read_text().splitlines()
    for label in () if folder.exists() else ("CNV", "NORMAL"):
        (folder / label).mkdir(parents=True)
        names = [row.split(",")[0] for row in rows if f",{label}," in row][:per_class]
        for index, name in enumerate(names):
            grey = Image.open(DATA / "oct" / name).convert("L").resize((4000, 3000))
            tinted = Image.merge("RGB", [grey, grey.point(lambda v: v * 0.8), grey])
            tinted.save(folder / label / f"{index}.jpg", quality=92)
    return folder
