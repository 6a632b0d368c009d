"""Data that arrives in batches, a class at a time, or from a second site, against all at once.

Figures are balanced accuracy on test images, in per cent, where "unknown" is wrong.
"""

import argparse
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import arrivals
import feature_cache
import intervals
import numpy as np
from arrivals import CleanTestSet, GrowingBank, by_patient, learnable
from suite_data import TASKS
from tabulate import tabulate

import expertbank
from expertbank.bank.bank import Bank
from expertbank.bank.prediction import predict

AT_ONCE = "All at once"
BATCHES = {"Four even batches": (0.25,) * 4, "Four uneven batches": (0.12, 0.55, 0.08, 0.25)}


class Results:
    def __init__(self) -> None:
        self.scores: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
        self.calibration: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self.steps: list[np.ndarray] = []
        self.estimate_errors: list[float] = []

    def add(self, way: str, test: CleanTestSet, bank: Bank, continuum: int = 1) -> None:
        self.scores[way][test.name].append(test.score(bank, continuum))
        answers = test.answers(bank, continuum)
        right = np.array([each.nearest for each in answers]) == test.truth
        sure = [each.confidence for each in answers]
        self.calibration[way].append(intervals.calibration_error(sure, right))
        print(f"{test.name}, {way}: {self.scores[way][test.name][-1][0]:.1f}", flush=True)

    def show(self) -> None:
        by_set = {w: [np.mean(s, axis=0) for s in sets.values()] for w, sets in self.scores.items()}
        means = {way: np.mean(sets, axis=0) for way, sets in by_set.items()}
        rows = [
            [
                way,
                *(each[0] for each in by_set[way]),
                means[way][0],
                intervals.shown(means[way] - means[AT_ONCE]),
                "{:.1f} ({:.1f})".format(*np.mean(self.calibration[way], axis=0)),
            ]
            for way in means
        ]
        header = ["Arrival", *self.scores[AT_ONCE], "Mean", "Gain", "Calibration error (chance)"]
        print(tabulate(rows, header, "github", ".1f"))
        if gains := [step[0] for step in self.steps]:
            beyond = sum(np.quantile(step[1:], 0.975) < 0 for step in self.steps)
            print(f"Of {len(gains)} later batches, {beyond} lost more than noise.")
            print(f"Their mean gain was {np.mean(gains):.1f}, and the least {min(gains):.1f}.")
        error, bias = np.mean(np.abs(self.estimate_errors)), np.mean(self.estimate_errors)
        print(f"Old classes' estimates were off by {error:.1f}, or with their signs {bias:+.1f}.")


def one_set(test: CleanTestSet, folder: Path, seed: int, results: Results, batches: bool) -> None:
    name, whole = test.name, GrowingBank(folder, seed)
    whole.learn(name, learnable(name), name)
    results.add(AT_ONCE, test, whole.champion())

    for way, shares in BATCHES.items() if batches else ():
        bank, scores = GrowingBank(folder, seed), []
        for number, batch in enumerate(by_patient(learnable(name), shares, seed), start=1):
            bank.learn(f"{name}-batch-{number}", batch, name)
            scores.append(test.score(champion := bank.champion()))
        results.steps += [after - before for before, after in pairwise(scores)]
        results.add(way, test, champion)
        results.add(f"{way}, in continua of 5", test, champion, continuum=5)

    bank, old = GrowingBank(folder, seed), []
    for label in np.random.default_rng(seed).permutation(sorted(set(test.truth))).tolist():
        metrics = bank.learn(label, learnable(name, label), name).metrics
        champion = bank.champion()
        given = np.array([each.nearest for each in test.answers(champion)])
        if old:
            errors = (
                metrics[f"estimated_accuracy/{c}"] - np.mean(given[test.truth == c] == c)
                for c in old
            )
            results.estimate_errors.append(100 * float(np.mean(list(errors))))
        old.append(label)
    results.add("One class at a time", test, champion)


def second_site(folder: Path, seed: int) -> None:
    """PathMNIST's validation split is kept back, to score the first site."""
    data, home = arrivals.pathmnist(), GrowingBank(folder, seed)
    halves = np.array_split(np.random.default_rng(seed).permutation(len(data["test_labels"])), 2)
    learned = {"first": ("train", slice(None)), "second": ("test", halves[0])}
    scored = {"First site": ("val", slice(None)), "Second site": ("test", halves[1])}

    def part(split: str, rows: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return data[f"{split}_images"][rows], data[f"{split}_labels"][rows, 0]

    scores = defaultdict(list)
    for task, where in learned.items():
        images, labels = part(*where)
        np.savez(source := home.folder / f"{task}.npz", train_images=images, train_labels=labels)
        options = {
            "settings": home.settings,
            "home": home.home,
            "report": home.folder / "report.html",
        }
        print(task, expertbank.learn(source, task, **options).verdict, flush=True)
        for site, held_out in scored.items():
            scores[site].append(balanced_accuracy(home.champion(), *part(*held_out)))
    rows = [[s, old[0], new[0], intervals.shown(new - old)] for s, (old, new) in scores.items()]
    print(tabulate(rows, ["Scored on", "Before", "After", "Gain"], "github", ".1f"))


def balanced_accuracy(bank: Bank, images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    answers, truth = predict(bank, list(images)).by_image(bank), labels.astype(str)
    right = np.array([each.label for each in answers]) == truth
    weights, classes = (
        intervals.patient_weights(range(len(truth))),
        (truth == c for c in set(truth)),
    )
    return 100 * np.mean([weights[:, c] @ right[c] / weights[:, c].sum(1) for c in classes], axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--batches", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--second-site", action=argparse.BooleanOptionalAction, default=True)
    options, found = parser.parse_args(), Results()
    feature_cache.install()
    for test_set in map(CleanTestSet, options.sets):
        for each_seed in options.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                one_set(test_set, Path(scratch), each_seed, found, options.batches)
    if options.sets:
        found.show()
        print(dict(arrivals.VERDICTS))
    if options.second_site:
        with tempfile.TemporaryDirectory() as scratch:
            second_site(Path(scratch), options.seeds[0])
