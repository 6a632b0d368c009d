"""How often one bank gives the same label in int8, as on a CPU, and in float32, as on a GPU.

Give it a registry's home and labelled sources. Their test splits are labelled both ways.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from expertbank.bank.bank import Bank
from expertbank.bank.prediction import predict
from expertbank.data.dataset import Dataset
from expertbank.data.layouts.listing import Selection
from expertbank.registry.references import load_model
from expertbank.settings import Settings


def compare(bank: Bank, source: Path, folder: Path) -> list[float]:
    data = Dataset.ingest(str(source), Selection(splits=("test",)), Settings(), folder)
    exact = Bank(replace(bank.trunk, graph=None), bank.domains)
    rounded, unrounded = (
        np.array([p.label for p in predict(each, data.pixels(data.images)).by_image(each)])
        for each in (bank, exact)
    )
    truth = data.images.label.to_numpy()
    pairs = (rounded, unrounded), (rounded, truth), (unrounded, truth)
    return [100 * np.mean(first == second) for first, second in pairs]


def main(home: Path, sources: list[Path], folder: Path) -> None:
    bank = load_model("champion", "expertbank", home, folder).bank
    figures = [compare(bank, source, folder / source.stem) for source in sources]
    rows = [[source.stem, *row] for source, row in zip(sources, figures, strict=True)]
    header = ["Set", "Same label", "Right in int8", "Right in float32"]
    print(tabulate([*rows, ["Mean", *np.mean(figures, axis=0)]], header, "github", ".1f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.home, arguments.sources, Path(scratch))
