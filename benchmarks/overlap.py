"""How often `evaluate` warns of overlap with training and `tune` refuses, rightly and wrongly.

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
from expertbank.evaluation.overlap import FALSE_ALARM_RATE, TUNING_FALSE_ALARM_RATE, overlap_p_value
from expertbank.settings import ExpertSettings, Settings, TrunkSettings
from expertbank.steps.learn.choose_trunk import new_trunk

SEEDS = 30
SETS = {"pathmnist.npz": ("0", "1", "2"), "oct": (), "chest": (), "lung-ultrasound": ()}
CASES = ["All", "A half", "A fifth", "40 learned", "80 learned", "New", "A third of the new"]


def chances_by_case(sample: Sample, groups: torch.Tensor, seed: int) -> list[float]:
    generator = torch.Generator().manual_seed(seed)
    split, subset = torch.rand(2, int(groups.max()) + 1, generator=generator)[:, groups]
    trained = split < 0.7
    training = TrainingSet.of(sample.features, sample.targets, groups).where(trained)
    statistics = ClassStatistics.fit(training, ExpertSettings().images_per_direction)
    few = (trained & (split <= split.unique()[:count][-1]) for count in (40, 80))
    masks = (subset <= 1, subset < 0.5, subset < 0.2, *few, ~trained, split > 0.9)
    return [overlap_p_value(statistics, sample[m], groups[m]) for m in masks]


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
    chances = torch.tensor([chances_by_case(sample, groups, seed) for seed in range(SEEDS)])
    counts = ((chances < rate).sum(dim=0) for rate in (FALSE_ALARM_RATE, TUNING_FALSE_ALARM_RATE))
    return [name, len(groups.unique()), *map("{}, {}".format, *counts, strict=True)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        table = [measure(name, Path(scratch)) for name in SETS]
    print(tabulate(table, [f"Warnings and refusals in {SEEDS} seeds", "Groups", *CASES], "github"))
