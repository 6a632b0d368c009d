"""The CTP paper's table 1 and figures 2 to 4, over the seeds of a reproduction."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from matplotlib.ticker import PercentFormatter

from expertbank.reports import plots, tables
from expertbank.reproduction.experiments import SIZES, TABLE_SIZE, SeedResult


@dataclass(frozen=True)
class MethodAccuracy:
    """A row of table 1: one method's accuracies after the last task, averaged over the seeds."""

    method: str
    tasks: list[float]
    average: float
    deviation: float | None
    """The standard deviation of the average, between seeds."""


def table(trials: Sequence[SeedResult]) -> list[MethodAccuracy]:
    rows = []
    for method in trials[0].stages:
        last = [trial.stages[method][-1] for trial in trials]
        averages = list(map(fmean, last))
        deviation = stdev(averages) if len(trials) > 1 else None
        rows.append(
            MethodAccuracy(method, np.mean(last, axis=0).tolist(), fmean(averages), deviation)
        )
    return rows


def write(trials: Sequence[SeedResult], folder: Path) -> None:
    rows = table(trials)
    tasks = range(1, len(rows[0].tasks) + 1)
    tables.write(
        folder / "table-1.csv",
        ["method", *(f"task_{task}" for task in tasks), "average", "deviation"],
        ([r.method, *map(_percent, (*r.tasks, r.average, r.deviation))] for r in rows),
    )

    curves = {
        row.method: [list(map(fmean, trial.stages[row.method])) for trial in trials] for row in rows
    }
    title = f"As tasks arrive (the experts see {TABLE_SIZE} images)"
    _curves(folder / "figure-2.png", title, "Tasks learned", tasks, curves)

    curves = {
        "Task": [list(trial.task_accuracy.values()) for trial in trials],
        "Class": [list(trial.class_accuracy.values()) for trial in trials],
    }
    _curves(folder / "figure-3.png", "CTP, by continuum size", "Images", SIZES, curves)

    cells = zip(*(trial.region_map for trial in trials), strict=True)
    grid = {(same[0].alpha, same[0].beta): fmean(c.accuracy for c in same) for same in cells}
    chosen = [trial.regions["CTP"] for trial in trials]
    title = f"CTP's class accuracy, {TABLE_SIZE} images"
    plots.region_map(grid, chosen, title, folder / "figure-4.png")


def _curves(
    file: Path, title: str, label: str, ticks: Sequence[int], curves: dict[str, list[list[float]]]
) -> None:
    """Plot each curve's mean over the seeds, within a band from the worst seed to the best."""
    with plots.plot(file, title, label, "Average accuracy", (6.5, 4.8)) as axes:
        for name, seeds in curves.items():
            axes.plot(ticks, np.mean(seeds, axis=0), "o-", label=name)
            axes.fill_between(ticks, np.min(seeds, axis=0), np.max(seeds, axis=0), alpha=0.15)
        axes.set_xticks(ticks)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.figure.legend(loc="outside lower center", ncols=2, frameon=False)


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 2)
