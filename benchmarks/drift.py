"""How often `drift` raises an alarm on batches of 100 test images, clean and changed.

A batch is drawn patient by patient. A change's cost is measured on all of a set's images here.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import feature_cache
import numpy as np
import suite
import suite_data
import torch
from PIL import Image
from scanners import CHANGES
from suite_data import CLEAN, TASKS
from tabulate import tabulate

from expertbank.bank import appearance
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import predict
from expertbank.evaluation.curation.drift import DriftSample, assess
from expertbank.registry.references import load_model

BATCH, BATCHES, CHANGED_IMAGES, COSTLY = 100, 40, 150, 3


def by_patient(groups: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Return the rows of so many images, from patients in a random order."""
    return random.permutation(groups.max() + 1)[groups].argsort(kind="stable")[:count]


def observe(
    bank: Bank, scans: list[suite_data.Scan], change: str
) -> tuple[DriftSample, np.ndarray]:
    """Return what `drift` keeps of the changed images, and whether the bank labels each rightly."""
    changed = (CHANGES.get(change, Image.Image.copy)(Image.open(scan.path)) for scan in scans)
    images = [np.atleast_3d(np.array(image)) for image in changed]
    features, traits = bank.embed(images), appearance.measure(images, bank.domains[0].size)
    groups = np.unique([scan.patient for scan in scans], return_inverse=True)[1]
    given, names = predict(bank, features=features), [scan.path.name for scan in scans]
    seen = DriftSample(names, features, traits, given.label, torch.tensor(groups))
    return seen, np.array([e.label for e in given.by_image(bank)]) == [s.label for s in scans]


def alarms(bank: Bank, seen: DriftSample, batches: int = BATCHES) -> tuple[float, Counter[str]]:
    """Return the share of batches that drifted, in per cent, and the kinds of their reasons."""
    random = np.random.default_rng(0)
    drawn = (by_patient(seen.groups.numpy(), BATCH, random).tolist() for _ in range(batches))
    found = [assess(bank, seen.at(rows)) for rows in drawn]
    kinds = Counter(reason.kind for each in found for reason in each.reasons)
    return 100 * float(np.mean([each.drifted for each in found])), kinds


def show_set(bank: Bank, name: str) -> list[tuple[float, float]]:
    """Print a row for each change, and return each one's cost and its share of alarms."""
    scans = [scan for scan in suite_data.scans(name) if scan.split == "test"]
    seen, right = observe(bank, scans, CLEAN)
    rows = [[CLEAN, 0.0, *alarms(bank, seen, 5 * BATCHES)]]
    some = by_patient(seen.groups.numpy(), CHANGED_IMAGES, np.random.default_rng(1))
    for change in CHANGES:
        changed, still_right = observe(bank, [scans[row] for row in some], change)
        rows.append(
            [change, 100 * (right[some].mean() - still_right.mean()), *alarms(bank, changed)]
        )
    shown = [[*row[:3], ", ".join(kind for kind, _ in row[3].most_common())] for row in rows]
    print(
        tabulate(shown, [name, "Points lost", "Alarms, %", "Reasons"], "github", ".1f"),
        "\n",
        flush=True,
    )
    return [(row[1], row[2]) for row in rows]


def main(folder: Path) -> None:
    for name in TASKS:
        suite.learn_set(name, folder)
    bank = load_model("champion", "expertbank", folder / "home", folder).bank
    figures = np.array([show_set(bank, name) for name in TASKS])
    clean, changed = figures[:, 0, 1], figures[:, 1:].reshape(-1, 2)
    print(f"False alarms: {clean.mean():.1f}%, and {clean.max():.1f}% on the worst set.")
    for title, rows in (("at least", changed[:, 0] >= COSTLY), ("under", changed[:, 0] < COSTLY)):
        share = changed[rows, 1].mean()
        print(f"Alarms under {rows.sum()} changes that cost {title} {COSTLY} points: {share:.1f}%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the bank, so that it is learned once")
    feature_cache.install()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(parser.parse_args().folder or scratch).resolve())
