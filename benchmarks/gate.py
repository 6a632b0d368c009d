"""The default gate's verdicts on honest and on bad tasks, made from PathMNIST and OCT."""

import contextlib
import json
import tempfile
from pathlib import Path

import harness
import numpy as np
from tabulate import tabulate

import expertbank
from expertbank.registry.store import Registry

DATA = harness.data_folder()
SHARE = 4  # Each PathMNIST task gets a quarter of its classes' images, which no other has seen.


def tissue(name: str, quarter: int, names: dict[int, int], shuffle: bool = False) -> Path:
    """`names` maps each of PathMNIST's classes that the task takes to the label that it gets."""
    arrays = {}
    with np.load(DATA / "pathmnist.npz") as whole:
        for split in ("train", "val"):
            images, labels = (
                whole[f"{split}_{kind}"][quarter::SHARE] for kind in ("images", "labels")
            )
            chosen = np.isin(labels[:, 0], list(names))
            labels = np.array([names[label] for label in labels[chosen, 0]])
            arrays[f"{split}_images"] = images[chosen]
            arrays[f"{split}_labels"] = (
                np.random.default_rng(0).permutation(labels) if shuffle else labels
            )
    np.savez(name, **arrays)
    return Path(f"{name}.npz")


def main() -> None:
    first, second, third = ({k: k for k in range(n, n + 3)} for n in (0, 3, 6))
    tasks = [
        ("tissue 0-2", tissue("a", 0, first), ()),
        ("tissue 3-5", tissue("b", 0, second), ()),
        ("shuffled labels", tissue("c", 1, {6: 16, 7: 17, 8: 18}, shuffle=True), ()),
        ("tissue 6-8", tissue("d", 0, third), ()),
        ("known tissue renamed", tissue("e", 1, {3: 13, 4: 14, 5: 15}), ()),
        ("two names swapped", tissue("f", 2, {5: 7, 7: 5}), ()),
        ("two classes again", tissue("g", 3, {5: 5, 7: 7}), ()),
        ("OCT 0", DATA / "oct", ("CNV", "DME")),
        ("OCT 1", DATA / "oct", ("DRUSEN", "NORMAL")),
    ]
    rows = []
    for task, source, classes in tasks:
        outcome = expertbank.learn(source, task, classes=classes, home="home")
        registry = Registry(home="home")
        file = registry.client.download_artifacts(outcome.run_id, "evaluation/assessment.json")
        seen = json.loads(Path(file).read_text())["comparison"]
        separation = min((each["separation"] for each in seen["nearest_classes"]), default=None)
        gain = max((each["gain"] for each in seen["swaps"]), default=None)
        rows.append([task, seen["skill"], separation, gain, outcome.verdict])
    print(
        tabulate(
            rows,
            ["Task", "κ", "Least separation", "Swap gain", "Verdict"],
            "github",
            floatfmt=".2f",
        )
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main()
