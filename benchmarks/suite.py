"""The suite in one bank, on clean and on changed test images, beside the peers.

A set's figure is its balanced accuracy on single images, in per cent, where "unknown" is wrong.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import harness
import inputs
import intervals
import numpy as np
import suite_data
import torch
from scanners import CHANGES, TRAINED_KINDS, UNTRAINED_KINDS
from suite_data import CLEAN, TASKS, Scan
from tabulate import tabulate

from expertbank.bank.bank import Bank
from expertbank.bank.prediction import predict
from expertbank.bank.routing.evidence import is_unknown
from expertbank.data.decoding import media
from expertbank.registry.references import load_model
from expertbank.settings import SCAN_TRUNK

OURS = "expertbank, all six sets in one bank"


class TestSet:
    """One set's test images, clean and changed."""

    def __init__(self, name: str, scans: list[Scan] | None = None) -> None:
        self.name, self.scans = name, scans or suite_data.test_scans(name)
        self.truth = np.array([scan.label for scan in self.scans])
        self.changes = np.array([scan.change for scan in self.scans])
        self.clean = self.changes == CLEAN
        paths = np.array([scan.path.stem for scan in self.scans])
        place = {stem: row for row, stem in enumerate(paths[self.clean])}
        self.original = np.array([place[stem] for stem in paths])
        self.weights = intervals.patient_weights([scan.patient for scan in self.scans])

    def images(self) -> list[np.ndarray]:
        return [next(iter(media.read_file(scan.path))).pixels() for scan in self.scans]

    def accuracy(self, right: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the balanced accuracy on some rows, and then on each resample of patients."""
        classes = (rows & (self.truth == label) for label in set(self.truth[rows]))
        with np.errstate(invalid="ignore"):
            recalls = [self.weights[:, c] @ right[c] / self.weights[:, c].sum(1) for c in classes]
        return 100 * np.nanmean(recalls, axis=0)


@dataclass
class Answers:
    """Whether one method was right on each image of each set."""

    right: dict[TestSet, np.ndarray]

    def accuracy(self, kinds: list[str]) -> np.ndarray:
        by_set = [s.accuracy(right, np.isin(s.changes, kinds)) for s, right in self.right.items()]
        return np.mean(by_set, axis=0)

    def loss(self, kinds: list[str]) -> np.ndarray:
        """Return the points lost, against the very same images without their change."""
        unchanged = {s: right[s.original] for s, right in self.right.items()}
        return Answers(unchanged).accuracy(kinds) - self.accuracy(kinds)


def learn_set(name: str, folder: Path, *options: object) -> float:
    """Learn each task by a process of its own, and return the seconds that they took."""
    table, seconds = suite_data.source(name, folder), 0.0
    for number, classes in enumerate(TASKS[name], start=1):
        task = ["--task", f"{name}-{number}", "--classes", classes]
        seconds += harness.expertbank("learn", table, *task, *options, folder=folder).seconds
    return seconds


def seconds_of_a_peer(folder: Path) -> float:
    """Time what any peer on the same network must do: run it once on each image it learns."""
    files = [s.path for name in TASKS for s in suite_data.scans(name) if s.split != "test"]
    return harness.eager(SCAN_TRUNK, 224, inputs.copied(files, folder / "learned")).seconds


def peers(sets: list[TestSet]) -> dict[str, Answers]:
    script = Path(__file__).with_name("suite_peers.py")
    subprocess.run([harness.peers_python(), script], check=True, stdout=subprocess.DEVNULL)
    found: dict[str, Answers] = {}
    for test in sets:
        for file in sorted((suite_data.FOLDER / test.name).glob("*.json")):
            result = json.loads(file.read_text())
            answers = found.setdefault(result["peer"], Answers({}))
            answers.right[test] = np.array(result["labels"]) == test.truth
    return found


def other_kinds_unknown(bank: Bank, name: str, features: dict[str, torch.Tensor]) -> float:
    """Return how often a bank of one set's experts calls the other sets' images unknown."""
    alone = bank.of_domain(bank.domain_of(f"{name}-1").name)
    others = (predict(alone, features=rows) for key, rows in features.items() if key != name)
    return 100 * float(np.mean([is_unknown(each.novelty).double().mean() for each in others]))


def show_sets(bank: Bank, sets: list[TestSet]) -> Answers:
    ours, given, features = Answers({}), {}, {}
    for test in sets:
        embedded = bank.embed(images := test.images())
        given[test] = predict(bank, images, features=embedded).by_image(bank)
        ours.right[test] = np.array([each.label for each in given[test]]) == test.truth
        features[test.name] = embedded[test.clean]
    rows = []
    for test in sets:
        unknown = np.array([each.unknown for each in given[test]])
        clean = given[test][: test.clean.sum()]
        right = np.array([each.nearest for each in clean]) == test.truth[test.clean]
        rows.append(
            [
                test.name,
                intervals.shown(test.accuracy(ours.right[test], test.clean)),
                test.accuracy(ours.right[test], ~test.clean)[0],
                100 * unknown[test.clean].mean(),
                100 * unknown[~test.clean].mean(),
                other_kinds_unknown(bank, test.name, features),
                *intervals.calibration_error([each.confidence for each in clean], right),
            ]
        )
    header = ["Set", "Clean", "Changed", "Unknown, clean", "Changed", "Other kinds"]
    print(tabulate(rows, [*header, "Calibration error", "By chance"], "github", floatfmt=".1f"))

    kinds = {kind: [kind] for kind in CHANGES} | {"Kinds that are trained on": TRAINED_KINDS}
    kinds |= {"Kinds that are not": UNTRAINED_KINDS, "All": list(CHANGES)}
    unknown = Answers({s: np.array([each.unknown for each in given[s]]) for s in sets})
    rows = [
        [title, intervals.shown(ours.loss(some)), unknown.accuracy(some)[0]]
        for title, some in kinds.items()
    ]
    print("", tabulate(rows, ["Change", "Points lost", "Unknown"], "github", ".1f"), sep="\n")
    return ours


def show_methods(methods: dict[str, Answers]) -> None:
    rows, conditions = [], ([CLEAN], list(CHANGES))
    for name, answers in sorted(methods.items(), key=lambda m: -m[1].accuracy([CLEAN])[0]):
        accuracies = [answers.accuracy(kinds) for kinds in conditions]
        leads = [methods[OURS].accuracy(k) - a for k, a in zip(conditions, accuracies, strict=True)]
        rows.append([name, *map(intervals.shown, (*accuracies, *leads))])
    header = ["Method", "Clean", "Changed", "Our lead, clean", "Changed"]
    print("", tabulate(rows, header, "github"), sep="\n")


def main(options: argparse.Namespace, folder: Path) -> None:
    settings = ["--settings", options.settings.resolve()] if options.settings else []
    seconds = sum(learn_set(name, folder, "--seed", options.seed, *settings) for name in TASKS)
    bank = load_model("champion", "expertbank", folder / "home", folder).bank
    sets = list(map(TestSet, TASKS))
    ours = show_sets(bank, sets)
    print(f"\nLearning took {seconds:.0f} seconds.")
    print(f"A peer needs {seconds_of_a_peer(folder):.0f} or more.", flush=True)
    show_methods({OURS: ours} | (peers(sets) if options.peers else {}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--settings", type=Path)
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--folder", type=Path, help="keeps the bank, so that it is learned once")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, Path(arguments.folder or scratch).resolve())
