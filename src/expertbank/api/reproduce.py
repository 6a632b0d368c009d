"""`reproduce`: the CTP paper's experiments, on any source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from expertbank import records
from expertbank.api.learn import make_request
from expertbank.bank import input_size
from expertbank.data.dataset import Dataset
from expertbank.data.sources import medmnist
from expertbank.data.sources.listing import tidy
from expertbank.data.validation.suite import Suite
from expertbank.errors import DataError, UsageError
from expertbank.reproduction import experiments, figures
from expertbank.reproduction.baselines import Baselines
from expertbank.reproduction.experiments import Trial
from expertbank.scratch import scratch
from expertbank.settings import Schedule, Settings
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.learn.validate import inspect


@dataclass(frozen=True)
class Reproduction:
    folder: str
    tasks: list[list[str]]
    backbone: str
    size: int
    schedule: Schedule
    training_images: int
    table: list[figures.Row]
    trials: list[Trial]


def reproduce(
    source: Path | str,
    tasks: Sequence[Sequence[str | int]],
    *,
    seeds: int = 3,
    images_per_class: int | None = None,
    folder: Path | str = "expertbank-reproduction",
    settings: Settings | Path | str | None = None,
    suite: Suite | Path | str | None = None,
) -> Reproduction:
    """Write table 1 and figures 2 to 4 to `folder`. `tasks` lists each task's classes.

    The trained networks stay in that folder, so that the same call goes on where it was stopped.
    """
    if len(tasks) < 2 or min(map(len, tasks)) < 2:
        raise UsageError("The paper's experiments need two tasks or more, of two classes or more.")
    if seeds < 1 or (images_per_class is not None and images_per_class < 2):
        raise UsageError("Ask for at least one seed, and at least two images a class.")
    folder, classes = Path(folder), [name for task in tasks for name in task]
    report = folder / "data.html"
    request = make_request(source, "reproduction", classes, report, settings=settings, suite=suite)
    asked, first_seed = request.settings.backbone, request.settings.seed
    with scratch() as private:
        ingest(request, private / "dataset")
        if (validation := inspect(request, private / "dataset", private / "parent")).refused:
            raise DataError(validation.refusal())
        data = Dataset.open(private / "dataset")
        named = _named(tasks, data, str(source))
        side = input_size.side_of(data.images.height.median(), data.images.width.median())
        size, trials = asked.size or input_size.choose(side, []).size, []
        for seed in range(first_seed, first_seed + seeds):
            rows = _thinned(data.images, images_per_class, seed)
            baselines = Baselines(data, rows, named, asked, size, seed, folder / "networks")
            trials.append(experiments.trial(*baselines.outputs(), seed))

    figures.write(trials, folder)
    result = Reproduction(
        str(folder), named, asked.network("paper"), size, asked.schedule("paper"),
        int((rows.split == "train").sum()), figures.table(trials), trials,
    )  # fmt: skip
    records.write(replace(result, folder="."), folder / "results.json")
    return result


def _named(tasks: Sequence[Sequence[str | int]], data: Dataset, source: str) -> list[list[str]]:
    """The classes as the source spells them."""
    spellings = {name.casefold(): name for name in data.classes}
    numbers = medmnist.class_names(source)
    given = [[tidy(numbers.get(str(name), str(name))) for name in task] for task in tasks]
    named = [[spellings[name.casefold()] for name in task] for task in given]
    if sum(map(len, named)) > len(data.classes):
        raise UsageError("In the paper's experiments, a class belongs to one task only.")
    for name, counts in data.counts().items():
        if not all(counts.values()):
            raise DataError(f"{name!r} needs training, validation and test images.")
    return named


def _thinned(images: pd.DataFrame, per_class: int | None, seed: int) -> pd.DataFrame:
    """Every held-out image, and a random choice of the training ones."""
    shuffled = images[images.split == "train"].sample(frac=1, random_state=seed)
    kept = shuffled.groupby("label").head(per_class or len(images))
    return images[(images.split != "train") | images.index.isin(kept.index)]
