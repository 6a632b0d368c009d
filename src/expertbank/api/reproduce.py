"""The command `reproduce`, which runs the CTP paper's experiments on any source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from expertbank import records, spelling
from expertbank.api.options import learn_request
from expertbank.bank import input_size
from expertbank.bank.finetuning.job import Schedule
from expertbank.bank.recipes import Paper
from expertbank.data.dataset import Dataset
from expertbank.data.source import class_keys
from expertbank.data.sources.choices import Columns
from expertbank.data.validation.suite import Suite
from expertbank.errors import DataError, UsageError
from expertbank.reproduction import experiments, figures
from expertbank.reproduction.baselines import Baselines
from expertbank.reproduction.experiments import SeedResult
from expertbank.scratch import scratch
from expertbank.settings import Policy, Settings
from expertbank.steps.learn.ingest import ingest
from expertbank.steps.learn.validate import run_suite
from expertbank.steps.workspace import Workspace


@dataclass(frozen=True)
class Reproduction:
    folder: str
    tasks: list[list[str]]
    backbone: str
    size: int
    schedule: Schedule
    training_images: int
    table: list[figures.MethodAccuracy]
    trials: list[SeedResult]


def reproduce(
    source: Path | str,
    tasks: Sequence[Sequence[str | int]],
    *,
    table: str | None = None,
    columns: Columns | None = None,
    images: Path | str | None = None,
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
    request = learn_request(
        source, "reproduction", classes, report, settings=settings, suite=suite, policy=Policy(),
        table=table, columns=columns, images=images,
    )  # fmt: skip
    asked, first_seed, trials = request.settings.backbone, request.settings.seed, []
    with scratch() as private:
        ingest(request, work := Workspace(private))
        data = Dataset.open(work.dataset)
        if (validation := run_suite(request, private / "no-parent", data)).refused:
            raise DataError(validation.refusal())
        named = _named(tasks, data, str(source))
        size = input_size.choose(input_size.side_of(*data.median_shape)).size
        for seed in range(first_seed, first_seed + seeds):
            rows = _thinned(data.images, images_per_class, seed)
            job = Paper().job(replace(request.settings, seed=seed), size, len(classes), "linear")
            baselines = Baselines(data, rows, named, job, asked, folder / "networks")
            trials.append(experiments.trial(*baselines.outputs(), seed))

    figures.write(trials, folder)
    result = Reproduction(
        str(folder), named, job.design.name, job.design.size, job.schedule,
        int((rows.split == "train").sum()), figures.table(trials), trials,
    )  # fmt: skip
    records.write(replace(result, folder="."), folder / "results.json")
    return result


def _named(tasks: Sequence[Sequence[str | int]], data: Dataset, source: str) -> list[list[str]]:
    """Return each task's classes as the source spells them."""
    spellings = {spelling.key(name): name for name in data.classes}
    named = [[spellings[key] for key in class_keys(source, task)] for task in tasks]
    if sum(map(len, named)) > len(data.classes):
        raise UsageError("In the paper's experiments, a class belongs to one task only.")
    for name, counts in data.counts().items():
        if not all(counts.values()):
            raise DataError(f"{name!r} needs training, validation and test images.")
    return named


def _thinned(images: pd.DataFrame, per_class: int | None, seed: int) -> pd.DataFrame:
    """Return every held-out image, and a random choice of the training ones."""
    shuffled = images[images.split == "train"].sample(frac=1, random_state=seed)
    kept = shuffled.groupby("label").head(per_class or len(images))
    return images[(images.split != "train") | images.index.isin(kept.index)]
