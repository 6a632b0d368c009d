"""A class of 45 images beside one of 3,800, against 45 of each, on pairs of PathMNIST's tissues.

Each pair is learned both ways round. Recall is on the official validation split, which is not
given to `learn`.
"""

import tempfile
from pathlib import Path

import inputs
import numpy as np
from tabulate import tabulate

import expertbank

PAIRS = [(5, 7), (6, 8), (2, 7), (4, 6)]
RARE, COMMON = 45, 3800


def recalls(counts: dict[int, int], seed: int, folder: Path) -> list[float]:
    """Learn so many images of each class, and return each one's recall, in per cent."""
    (images, labels), (held_out, truth) = inputs.pathmnist("train"), inputs.pathmnist("val")
    order = np.random.default_rng(seed).permutation(len(labels))
    rows = np.concatenate([order[labels[order] == label][:n] for label, n in counts.items()])
    tested = np.isin(truth, list(counts))
    folder.mkdir()
    np.savez(
        source := folder / "pair.npz",
        train_images=images[rows],
        train_labels=labels[rows],
        test_images=held_out[tested],
        test_labels=truth[tested],
    )
    outcome = expertbank.learn(source, "pair", home=folder, report=folder / "data.html")
    assert outcome.verdict == "passed", outcome.reasons
    by_class = expertbank.evaluate(source, home=folder).of().by_class
    return [100 * by_class[str(label)] for label in counts]


def main(folder: Path) -> None:
    rows = []
    for seed, pair in enumerate(PAIRS):
        even = recalls(dict.fromkeys(pair, RARE), seed, folder / f"even-{seed}")
        for (rare, common), with_even in zip((pair, pair[::-1]), even, strict=True):
            uneven = recalls({rare: RARE, common: COMMON}, seed, folder / f"{rare}-{common}")
            rows.append([f"{rare} beside {common}", with_even, *uneven, uneven[0] - with_even])
    figures = np.array([row[1:] for row in rows])
    rows.append(["Mean", *figures.mean(axis=0)])
    rows.append(["Its standard error", *figures.std(axis=0, ddof=1) / np.sqrt(len(figures))])
    header = ["Rare class", "With even classes", "At 84 to 1", "The common class", "Gain"]
    print(tabulate(rows, header, "github", ".1f"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
