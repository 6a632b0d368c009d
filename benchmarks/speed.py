"""How fast `predict` is beside the same network in eager PyTorch, and how soon commands answer.

Each command is a whole process, with its start-up and its decoding.
"""

import sys
from functools import partial
from pathlib import Path

import harness
import inputs

from expertbank.settings import SCAN_TRUNK, THUMBNAIL_TRUNK

SCANS, THUMBNAILS = 2000, 10_000


def beside_eager(images: Path, network: str, size: int, bank: Path) -> None:
    runs = {
        "predict": partial(harness.expertbank, "predict", images, "--json", folder=bank),
        f"{network} in eager PyTorch": partial(harness.eager, network, size, images),
    }
    harness.compare(f"{len(list(images.iterdir())):,} {images.name}", runs, rounds=1)


def beside_imports(modules: str, commands: dict[str, list[object]], bank: Path) -> None:
    runs = {
        f"import {modules}": partial(harness.run, [sys.executable, "-c", f"import {modules}"], bank)
    }
    runs |= {name: partial(harness.expertbank, *c, folder=bank) for name, c in commands.items()}
    harness.compare("Start-up", runs, rounds=5)


def main(folder: Path) -> None:
    of_scans = inputs.learned(inputs.DATA / "breast", folder / "bank-of-scans")
    task = inputs.write_task(inputs.sites(1, 200)[0], folder / "task")
    of_thumbnails = inputs.learned(task, folder / "bank-of-thumbnails")
    scans = inputs.scans(folder / "scans", SCANS)

    one_image = {"predict, on one scan": ["predict", next(scans.iterdir())]}
    beside_imports("torch, timm, mlflow", one_image, of_scans)
    beside_imports("mlflow", {name: [name] for name in ("status", "history", "--help")}, of_scans)
    beside_eager(scans, SCAN_TRUNK, 224, of_scans)
    thumbnails = inputs.thumbnails(folder / "thumbnails", THUMBNAILS)
    beside_eager(thumbnails, THUMBNAIL_TRUNK, 112, of_thumbnails)


if __name__ == "__main__":
    harness.in_folder(main)
