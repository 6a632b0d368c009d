"""How well an expert tells its own images from test images, by its statistics and by its network.

Give it the folder that `suite.py --folder` kept. It also learns lung ultrasound, and PathMNIST's
last task with the validation split as its test split: the real one is from another centre, which
would pass for a leak.
"""

import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from tabulate import tabulate

import expertbank
from expertbank.bank import dismax
from expertbank.bank.bank import Bank
from expertbank.data.dataset import Dataset
from expertbank.data.layouts.listing import Selection
from expertbank.registry.references import load_model
from expertbank.settings import Settings

IMAGES_PER_CLASS = 100  # On each side


def aucs(bank: Bank, task: str, source: Path, folder: Path) -> list[object]:
    expert = bank.expert(task)
    data = Dataset.ingest(str(source), Selection(expert.task.classes), Settings(), folder / task)
    rows = data.images.groupby(["label", data.images.split == "test"]).head(IMAGES_PER_CLASS)
    features = bank.trunk.embed(data.pixels(rows), len(rows), expert.task.scale.size)
    own = torch.arange(len(rows)), torch.tensor(data.targets(rows))
    scores, distances = expert.class_scores(features)
    fits = -distances, (dismax.ENTROPIC_SCALE * scores[..., 0]).log_softmax(dim=1)
    return [task, *(roc_auc_score(rows.split != "test", fit[own]) for fit in fits)]


def pathmnist_of_one_centre(file: Path) -> Path:
    with np.load(harness.data_folder() / "pathmnist.npz") as whole:
        arrays = {key: whole[key] for key in whole if not key.startswith("test")}
    np.savez(file, **{key.replace("val", "test"): values for key, values in arrays.items()})
    return file


def main(suite: Path, folder: Path) -> None:
    bank = load_model("champion", "expertbank", suite / "home", folder).bank
    rows = [aucs(bank, task, suite / task.rpartition("-")[0], folder) for task in bank.tasks]
    for task, source, classes in (
        ("lungs", harness.data_folder() / "lung-ultrasound", ()),
        ("pathmnist", pathmnist_of_one_centre(folder / "pathmnist.npz"), (6, 7, 8)),
    ):
        home = folder / f"{task}-home"
        expertbank.learn(source, task, classes=classes, home=home, report=folder / "data.html")
        rows.append(
            aucs(load_model("champion", "expertbank", home, folder).bank, task, source, folder)
        )
    print(tabulate(rows, ["Task", "By the statistics", "By the network"], "github", ".2f"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
