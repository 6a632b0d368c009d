"""What `finetune` gains over `fast` on the suite's sets, clean and changed, each in its own bank.

A `finetune` expert is the `fast` one with a backbone. So each set is learned once, and scored with
its backbones and without.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import intervals
import numpy as np
from scanners import CHANGES
from suite import Answers, TestSet, learn_set
from suite_data import CLEAN, TASKS
from tabulate import tabulate

from expertbank.bank.prediction import predict
from expertbank.registry.references import load_model


def measure(name: str, settings: list[object], folder: Path) -> tuple[Answers, Answers]:
    learn_set(name, folder, "--recipe", "finetune", *settings)
    test = TestSet(name)
    bank = load_model("champion", "expertbank", folder / "home", folder).bank
    (domain,) = bank.domains
    for expert in bank.experts:
        domain = domain.with_swapped(replace(expert, backbone=None))
    features, found = bank.embed(images := test.images()), []
    for each in (bank.with_domain(domain), bank):
        labels = [given.label for given in predict(each, images, features=features).by_image(each)]
        found.append(Answers({test: np.array(labels) == test.truth}))
    return found[0], found[1]


def row(title: str, pairs: list[tuple[Answers, Answers]]) -> list[object]:
    cells: list[object] = [title]
    for kinds in ([CLEAN], list(CHANGES)):
        fast, tuned = np.mean([[each.accuracy(kinds) for each in pair] for pair in pairs], axis=0)
        cells += [fast[0], intervals.shown(tuned - fast)]
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--settings", type=Path)
    arguments = parser.parse_args()
    options = ["--settings", arguments.settings.resolve()] if arguments.settings else []
    header, results = ["Set", "Clean", "Gain", "Changed", "Gain"], {}
    for chosen in arguments.sets:
        with tempfile.TemporaryDirectory() as scratch:
            results[chosen] = measure(chosen, options, Path(scratch))
        rows = [row(name, [pair]) for name, pair in results.items()]
        print(
            tabulate([*rows, row("Mean", [*results.values()])], header, "github", ".1f"), flush=True
        )
