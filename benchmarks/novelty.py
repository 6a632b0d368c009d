"""How many images of an unlearned class `novelty` flags. Each class is left out in turn.

The other classes are learned as one task, and all figures are on the test split. `drift` gets
batches of 100 images, of which up to 30 are of the unlearned class.
"""

import argparse
import tempfile
from pathlib import Path

import feature_cache
import harness
import inputs
import numpy as np
import suite
import suite_data
import torch
from sklearn.metrics import roc_auc_score
from tabulate import tabulate

import expertbank
from expertbank.bank import appearance
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import predict
from expertbank.evaluation.curation.drift import DriftSample, assess
from expertbank.registry.references import load_model

THUMBNAILS = "pathmnist"
SETS = ["oct", "lung-histology", THUMBNAILS, "skin"]
BATCHES, NEW_IN_BATCH = 20, 30


def data(name: str, folder: Path) -> tuple[Path, list[np.ndarray], np.ndarray]:
    """Return a set's source, its test images and their labels. PathMNIST is cut to a sixth."""
    if name == THUMBNAILS:
        whole = np.load(harness.data_folder() / "pathmnist.npz")
        np.savez(source := folder / "sixth.npz", **{key: whole[key][::6] for key in whole})
        images, labels = inputs.pathmnist("test")
        return source, list(images[::3]), labels[::3].astype(str)
    test = suite.TestSet(name, [s for s in suite_data.scans(name) if s.split == "test"])
    return suite_data.source(name, folder), test.images(), test.truth


def noticed(bank: Bank, seen: DriftSample, is_new: np.ndarray) -> list[np.ndarray]:
    """Tell for some batches whether `drift` raises an alarm, and whether it names a new class."""
    random, found = np.random.default_rng(0), []
    for _ in range(BATCHES):
        new, known = (random.permutation(np.flatnonzero(mask)) for mask in (is_new, ~is_new))
        reasons = assess(bank, seen.at([*new[:NEW_IN_BATCH], *known[: 100 - NEW_IN_BATCH]])).reasons
        found.append((bool(reasons), any(each.kind == "new class" for each in reasons)))
    return list(np.transpose(found))


def trial(source: Path, images: list, is_new: np.ndarray, known: list[str], home: Path) -> list:
    expertbank.learn(source, "known", classes=known, home=home, report=home / "data.html")
    bank = load_model(1, "expertbank", home, home).bank
    given = predict(bank, features=(features := bank.embed(images)))
    novelty, referred = given.novelty.numpy(), given.refer.numpy()
    flagged = novelty[is_new] > np.quantile(novelty[~is_new], 0.95)
    traits, apart = appearance.measure(images, bank.domains[0].size), torch.arange(len(images))
    seen = DriftSample([""] * len(images), features, traits, given.label, apart)
    shares = flagged, referred[is_new], referred[~is_new], *noticed(bank, seen, is_new)
    return [100 * roc_auc_score(is_new, novelty), *(100 * each.mean() for each in shares)]


def main(names: list[str], folder: Path) -> None:
    rows = []
    for name in names:
        source, images, truth = data(name, folder)
        classes = sorted(set(truth))
        trials = np.array(
            [
                trial(
                    source,
                    images,
                    truth == new,
                    [c for c in classes if c != new],
                    folder / name / f"without-{new}",
                )
                for new in classes
            ]
        )
        rows.append(
            [name, f"{trials[:, 1].min():.0f} to {trials[:, 1].max():.0f}", *trials.mean(axis=0)]
        )
    header = ["Set", "Flagged, by class", "AUC", "Flagged at 5% false alarms", "Referred"]
    print(
        tabulate(
            rows, [*header, "Referred of the known", "Drift", "As a new class"], "github", ".1f"
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    feature_cache.install()
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().sets, Path(scratch))
