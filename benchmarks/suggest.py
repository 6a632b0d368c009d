"""How many labels `suggest` saves against random picks, on the suite.

Both start from 8 labels of each class, and take rounds of as many more. Experts learn without
views. Each curve is the mean over the sets and seeds of balanced accuracy on the test split.
"""

import argparse
from dataclasses import asdict

import numpy as np
import suite_features
import torch
from suite_data import TASKS
from tabulate import tabulate

from expertbank.bank.bank import Bank
from expertbank.bank.calibration.expert import calibrate_expert
from expertbank.bank.calibration.folds import Fold
from expertbank.bank.domains.domain import Domain
from expertbank.bank.experts.expert import Expert, Sample
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.input_size import InputSize
from expertbank.bank.prediction import predict
from expertbank.bank.task import Task
from expertbank.data.examples import deal_folds
from expertbank.evaluation.curation.suggest import Candidate, Shortlist
from expertbank.settings import LARGEST_SIDE, Settings

PER_CLASS, ROUNDS, FOLDS = 8, 3, 2
RANDOM_ROUNDS = (1, 2, 3, 6, 11)


class Pool:
    """One set's images, of which all outside the test split can be asked for."""

    def __init__(self, name: str) -> None:
        self.rows, self.features = suite_features.of(name)
        self.targets, self.groups = (
            torch.tensor(self.rows[c].factorize(sort=True)[0]) for c in ("label", "group")
        )
        self.classes = tuple(sorted(set(self.rows.label)))
        self.is_test = torch.tensor((self.rows.split == "test").to_numpy())
        self.step = PER_CLASS * len(self.classes)

    def order(self, seed: int) -> list[int]:
        """Return the rows in a random order, which starts with some of each class."""
        shuffled = self.rows[self.rows.split != "test"].sample(frac=1, random_state=seed)
        first = shuffled.groupby("label").head(PER_CLASS).index
        return [*first, *shuffled.index.drop(first)]

    def learn(self, rows: list[int]) -> Bank:
        """Fit and calibrate an expert as `learn` does."""
        scale, none = (
            InputSize(LARGEST_SIDE, LARGEST_SIDE),
            torch.zeros(len(rows), dtype=torch.bool),
        )
        task = Task("task", self.classes, "", scale, asdict(Settings()))
        sample, groups = Sample(self.features[rows], self.targets[rows]), self.groups[rows]
        every = TrainingSet(sample.features, sample.targets, groups, none, torch.arange(len(rows)))
        fold_of = torch.tensor(deal_folds(self.rows.loc[rows], FOLDS, 0))
        folds = [
            Fold(
                Expert.fit(task, every.where(~held)),
                sample[held],
                groups[held],
                none[held],
                none[held],
            )
            for held in (fold_of == fold for fold in range(FOLDS))
        ]
        trunk = suite_features.trunk()
        expert = calibrate_expert(Expert.fit(task, every), folds, trunk.first_deep_feature)
        return Bank(trunk, [Domain.of("domain", [expert])])

    def accuracy(self, bank: Bank) -> float:
        truth = self.targets[self.is_test]
        right = predict(bank, features=self.features[self.is_test]).label == truth
        return 100 * float((truth.bincount(right.double()) / truth.bincount()).mean())

    def suggested(self, bank: Bank, rows: list[int]) -> list[int]:
        shortlist = Shortlist(self.step)
        given = predict(bank, features=self.features[rows]).by_image(bank)
        columns = rows, given, self.features[rows], self.rows.group[rows]
        shortlist.add(map(Candidate, *columns, strict=True))
        return [each.item for each in shortlist.picks()]


def curves(pool: Pool, seed: int) -> list[float]:
    """Return the accuracy after each round of suggestions, and then after the random rounds."""
    order = pool.order(seed)
    bank, found = pool.learn(labelled := order[: pool.step]), []
    for _ in range(ROUNDS):
        labelled = labelled + pool.suggested(bank, sorted(set(order) - set(labelled)))
        found.append(pool.accuracy(bank := pool.learn(labelled)))
    return found + [pool.accuracy(pool.learn(order[: pool.step * (1 + r)])) for r in RANDOM_ROUNDS]


def saved(curves: np.ndarray) -> float:
    """Return the share of new labels saved, in per cent, on the mean of some runs' curves."""
    ours, random = np.split(curves.mean(axis=0), [ROUNDS])
    needed = np.interp(ours, np.maximum.accumulate(random), RANDOM_ROUNDS)
    return 100 * (1 - np.arange(1, ROUNDS + 1).sum() / needed.sum())


def main(seeds: int) -> None:
    runs = np.array([[curves(pool, seed) for seed in range(seeds)] for pool in map(Pool, TASKS)])
    rows = [
        [name, own[:, :ROUNDS].mean(), own[:, ROUNDS : 2 * ROUNDS].mean(), saved(own)]
        for name, own in [*zip(TASKS, runs, strict=True), ("All", runs.mean(axis=0))]
    ]
    print(tabulate(rows, ["Set", "Suggested", "Random", "Labels saved, %"], "github", ".1f"))
    draws = np.random.default_rng(0).integers(seeds, size=(1000, len(runs), seeds, 1))
    resampled = [saved(np.take_along_axis(runs, draw, axis=1).mean(axis=0)) for draw in draws]
    print("95% interval over the seeds:", *np.quantile(resampled, [0.025, 0.975]).round())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    main(parser.parse_args().seeds)
