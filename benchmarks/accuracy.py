"""Accuracy, unknown images, calibration and memory on PathMNIST, alone and with OCT.

Each task is learned by a process of its own. Figures are on test splits, in per cent unless they
name a unit.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from statistics import fmean

import harness
from PIL import Image

import expertbank
from expertbank.evaluation import scoring
from expertbank.registry.references import load_model
from expertbank.settings import CONTINUUM_SIZES

DATA = harness.data_folder()
PATHMNIST, OCT = DATA / "pathmnist.npz", DATA / "oct" / "labels.csv"
PATHMNIST_TASKS = {"t0": "0,1,2", "t1": "3,4,5", "t2": "6,7,8"}
OCT_TASKS = {"o0": "CNV,DME", "o1": "DRUSEN,NORMAL"}


def learn(source: Path, tasks: dict[str, str], seed: int, folder: Path) -> list[harness.Cost]:
    return [
        harness.expertbank(
            "learn", source, "--task", task, "--classes", classes, "--seed", seed, folder=folder
        )
        for task, classes in tasks.items()
    ]


def over_tasks(score: scoring.Evaluation, router: str, images: int) -> float:
    """Return the accuracy within each task, averaged over the tasks as the CTP paper does."""
    return 100 * fmean(score.of(router, images).by_task.values())


def report(
    figures: harness.Figures,
    name: str,
    score: scoring.Evaluation,
    least: tuple[float | None, float | None] = (None, None),
) -> None:
    figures.add(f"{name}, 1 image", over_tasks(score, "blend", 1), least=least[0])
    figures.add(f"{name}, 5 images", over_tasks(score, "blend", 5), least=least[1])
    report_confidence(figures, name, score)


def report_confidence(figures: harness.Figures, name: str, score: scoring.Evaluation) -> None:
    figures.add(f"{name}, called unknown", 100 * score.unknown_rate, most=5)
    figures.add(f"{name}, calibration error", 100 * (score.calibration_error or 0), most=5)


def unknown_share(images: Path, home: Path) -> float:
    return 100 * fmean(each.unknown for each in expertbank.predict(images, home=home))


def thumbnails(images: Path, folder: Path) -> Path:
    folder.mkdir()
    for file in images.iterdir():
        Image.open(file).resize((28, 28)).save(folder / f"{file.stem}.png")
    return folder


def main(seed: int, folder: Path) -> None:
    figures = harness.Figures()
    home = folder / "path" / "home"
    costs = learn(PATHMNIST, PATHMNIST_TASKS, seed, home.parent)
    figures.add("One PathMNIST task, peak memory, GB", max(c.gigabytes for c in costs), most=2)

    bank = load_model("champion", "expertbank", home, folder).bank
    score = expertbank.evaluate(PATHMNIST, home=home)
    report(figures, "PathMNIST", score, least=(91.3, 96.9))
    for router, size in product(("density", "noise-region"), CONTINUUM_SIZES):
        figures.add(f"PathMNIST, {router} alone, {size}", over_tasks(score, router, size))
    print(bank.domains[0].calibration[1].region)
    images = OCT.with_name("images")
    figures.add("OCT unknown to PathMNIST", unknown_share(images, home), least=95)
    small = thumbnails(images, folder / "thumbnails")
    figures.add("OCT at 28 px unknown to PathMNIST", unknown_share(small, home), least=95)

    learn(OCT, OCT_TASKS, seed, home.parent)
    report(figures, "In one bank after PathMNIST: OCT", expertbank.evaluate(OCT, home=home))
    report(figures, "In that bank: PathMNIST", expertbank.evaluate(PATHMNIST, home=home))

    figures.show()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().seed, Path(scratch))
