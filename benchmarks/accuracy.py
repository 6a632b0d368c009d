"""Accuracy, unknown images, calibration and memory on PathMNIST, alone and with OCT.

Each task is learned by a process of its own. Figures are on test splits, in per cent unless they
name a unit.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import harness
from PIL import Image

import expertbank
from expertbank.bank.bank import Bank
from expertbank.bank.routing.noise_region import NORMALISATIONS, NoiseRegion
from expertbank.data.dataset import Dataset
from expertbank.data.sources.listing import Selection
from expertbank.evaluation import scoring
from expertbank.registry.references import load_model
from expertbank.settings import Settings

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


def ingest(source: Path, selection: Selection, folder: Path) -> Dataset:
    return Dataset.ingest(str(source), selection, Settings(), Path(tempfile.mkdtemp(dir=folder)))


def report(
    figures: harness.Figures,
    name: str,
    score: scoring.Evaluation,
    least: tuple[float | None, float | None] = (None, None),
) -> None:
    figures.add(f"{name}, 1 image", 100 * score.of("blend", 1).accuracy, least=least[0])
    figures.add(f"{name}, 5 images", 100 * score.of("blend", 5).accuracy, least=least[1])
    report_confidence(figures, name, score)


def report_confidence(figures: harness.Figures, name: str, score: scoring.Evaluation) -> None:
    figures.add(f"{name}, called unknown", 100 * score.unknown_rate, most=5)
    figures.add(f"{name}, calibration error", 100 * (score.calibration_error or 0), most=5)


def at_the_papers_region(bank: Bank, folder: Path) -> float:
    """Accuracy on five images at α = 0.25 and β = 0.75, under the normalisation that suits best."""
    dataset = ingest(PATHMNIST, Selection(splits=("test",)), folder)
    evidence = scoring.run_networks(bank, bank.embed(dataset.pixels(dataset.images)))
    accuracies = []
    for normalisation in NORMALISATIONS:
        region = NoiseRegion(normalisation=normalisation)
        fixed = {n: replace(each, region=region) for n, each in bank.routing.calibration.items()}
        variant = bank.with_calibration(fixed)
        score = scoring.score(variant, evidence, dataset.images.label.tolist())
        accuracies.append(score.of("noise-region", 5).accuracy)
    return 100 * max(accuracies)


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

    bank = load_model("champion", "expertbank", home, folder)
    score = expertbank.evaluate(PATHMNIST, home=home)
    report(figures, "PathMNIST", score, least=(91.3, 96.9))
    paper = at_the_papers_region(bank, folder)
    figures.add("PathMNIST, density alone, 1 image", 100 * score.of("density", 1).accuracy)
    figures.add("PathMNIST, noise region alone, 1 image", 100 * score.of("noise-region").accuracy)
    figures.add(
        "PathMNIST, noise region alone, 5 images",
        100 * score.of("noise-region", 5).accuracy,
        least=max(70, paper),
    )
    figures.add("The same at the paper's α and β", paper)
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
