"""How often `evaluate` warns of overlap with training, on images that do overlap and on new ones.

Each set's training and validation images are split again by patient or video, once for each seed.
Statistics are fitted on 70% of them, as `learn` would fit them without views.
"""

import tempfile
from pathlib import Path

import harness
import torch
from tabulate import tabulate

from expertbank.bank import input_size
from expertbank.bank.experts.expert import Sample
from expertbank.bank.experts.statistics import ClassStatistics
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.data.dataset import Dataset
from expertbank.data.layouts.listing import Selection
from expertbank.evaluation.overlap import fits_like_training
from expertbank.settings import ExpertSettings, Settings, TrunkSettings
from expertbank.steps.learn.choose_trunk import new_trunk

SEEDS = 30
SETS = {"pathmnist.npz": ("0", "1", "2"), "oct": (), "lung-ultrasound": ()}
CASES = ["All", "A half", "A fifth", "New", "A third of the new"]


def warnings_by_case(sample: Sample, groups: torch.Tensor, seed: int) -> list[bool]:
    generator = torch.Generator().manual_seed(seed)
    split, subset = torch.rand(2, int(groups.max()) + 1, generator=generator)[:, groups]
    trained = split < 0.7
    training = TrainingSet.of(sample.features, sample.targets, groups).where(trained)
    statistics = ClassStatistics.fit(training, ExpertSettings().images_per_direction)
    masks = (subset <= 1, subset < 0.5, subset < 0.2, ~trained, split > 0.9)
    return [fits_like_training(statistics, sample[m], groups[m]) for m in masks]


def measure(name: str, folder: Path) -> list[object]:
    source, selection = str(harness.data_folder() / name), Selection(SETS[name])
    data = Dataset.ingest(source, selection, Settings(), folder / name)
    rows = data.images[data.images.split != "test"]
    side = input_size.side_of(*data.median_shape)
    trunk, size = new_trunk(TrunkSettings(), side), input_size.choose(side, []).size
    sample = Sample(
        trunk.embed(data.pixels(rows), len(rows), size), torch.tensor(data.targets(rows))
    )
    groups = torch.tensor(rows.group.factorize()[0])
    warned = torch.tensor([warnings_by_case(sample, groups, seed) for seed in range(SEEDS)])
    return [name, len(groups.unique()), *warned.sum(dim=0).tolist()]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table = [measure(name, Path(scratch)) for name in SETS]
    print(tabulate(table, [f"Warnings in {SEEDS} seeds", "Groups", *CASES], "github"))
