"""Variations on a task's class folders."""

import shutil
from random import Random

import pandas as pd
from PIL import Image

from expertbank.data import synthetic


def shuffled(task, folder):
    """The same images, dealt at random into classes with new names."""
    files = sorted(task.rglob("*.png"))
    Random(0).shuffle(files)
    for index, file in enumerate(files):
        (folder / f"pile-{index % 3}").mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / f"pile-{index % 3}" / f"{index}.png")
    return folder


def of_two_sides(folder, tiny):
    """Tasks that would each get another input size alone, and settings that leave the size open."""
    settings = folder / "unsized.yaml"
    settings.write_text(tiny.read_text().replace(", size: 64", "").split("backbone:")[0])
    for task, patterns, side in (("a", ("stripes", "clouds"), 12), ("b", ("checks", "dots"), 48)):
        for file in synthetic.write_task(folder / task, patterns, 80).rglob("*.png"):
            Image.open(file).resize((side, side)).save(file)
    return {task: folder / task for task in "ab"}, settings


def third_of_oct(real_data, folder):
    """Every third patient of the retinal scans, as a source of its own."""
    table = pd.read_csv(real_data / "oct/labels.csv", dtype=str)
    table = table[table.patient.factorize()[0] % 3 == 0]
    (folder / "images").mkdir(parents=True)
    for path in table.path:
        shutil.copyfile(real_data / "oct" / path, folder / path)
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def stored_bytes(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def renamed(folder, images=80, seed=9, **names):
    """New images of each pattern, under the class name that is given for it."""
    for pattern, name in names.items():
        synthetic.write_task(folder / ".made", [pattern], images, seed)
        (folder / ".made" / pattern).rename(folder / name)
    return folder
