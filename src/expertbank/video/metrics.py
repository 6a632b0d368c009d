"""How right and how steady a video's labels are. Unlabelled frames count in no figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expertbank.video.frames import UNLABELLED, Labels

OVERLAPS = (10, 25, 50)
FRAMES_PER_NEEDLESS_CHANGE = 10
RESAMPLES = 1000


class Segment(NamedTuple):
    label: int
    start: int
    stop: int


@dataclass(frozen=True)
class Figure:
    """A value and, if there are several videos, its 95% interval from resampling them."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Figures:
    overall: dict[str, Figure]
    """Shares run from 0 to 1. Changes are counted in 1,000 frames, and the delay in frames."""
    false_positives: dict[str, int]
    """The number of frames that were wrongly given each class."""
    false_negatives: dict[str, int]


def segments(labels: Labels) -> list[Segment]:
    edges = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    runs = (Segment(int(labels[start]), start, stop) for start, stop in pairwise(edges))
    return [run for run in runs if run.label != UNLABELLED]


def changes(labels: Labels, truth: Labels) -> int:
    """Count the changes of label between neighbouring frames that both have a true label."""
    scored = truth != UNLABELLED
    return int(((np.diff(labels) != 0) & scored[1:] & scored[:-1]).sum())


def needless_changes(labels: Labels, truth: Labels) -> int:
    return max(changes(labels, truth) - changes(truth, truth), 0)


def score(labels: Sequence[Labels], truths: Sequence[Labels]) -> float:
    """Return what tuning maximises: accuracy, with each needless change as ten wrong frames."""
    pairs = list(zip(labels, truths, strict=True))
    right = sum(int((given == truth).sum()) for given, truth in pairs)
    cost = FRAMES_PER_NEEDLESS_CHANGE * sum(needless_changes(*pair) for pair in pairs)
    return (right - cost) / sum(int((truth != UNLABELLED).sum()) for truth in truths)


def edit_score(given: Sequence[Segment], true: Sequence[Segment]) -> float:
    """Return 1 minus the two label sequences' Levenshtein distance over the longer's length."""
    row = list(range(len(true) + 1))
    for index, segment in enumerate(given, start=1):
        above, row = row, [index]
        for place, other in enumerate(true):
            swap = above[place] + (segment.label != other.label)
            row.append(min(swap, above[place + 1] + 1, row[-1] + 1))
    return 1 - row[-1] / max(len(given), len(true))


def matches(given: Sequence[Segment], true: Sequence[Segment], overlap: float) -> int:
    """Count the true segments that are a given one's best match, at an IoU of `overlap` or more."""
    found = set()
    for segment in given:
        best = max(true, key=lambda other: _overlap(segment, other))
        if _overlap(segment, best) >= overlap:
            found.add(best)
    return len(found)


def delays(labels: Labels, truth: Labels) -> list[int | None]:
    """Return how many frames after each true change its label is first given, or None if never."""
    found: list[int | None] = []
    for before, segment in pairwise(segments(truth)):
        if before.stop == segment.start:
            hits = np.flatnonzero(labels[segment.start : segment.stop] == segment.label)
            found.append(int(hits[0]) if len(hits) else None)
    return found


def measure(labels: Sequence[Labels], truths: Sequence[Labels], classes: Sequence[str]) -> Figures:
    """Return every figure of the given labels, over all videos together."""
    tallies = [_tally(*pair, len(classes)) for pair in zip(labels, truths, strict=True)]
    columns = {name: np.array([each[name] for each in tallies]) for name in tallies[0]}
    count = len(tallies)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws])  # The videos as they are, and then resampled
    with np.errstate(invalid="ignore"):
        ratios = _ratios({name: np.tensordot(weights, c, 1) for name, c in columns.items()})
    overall = {
        name: Figure(float(values[0]), *_interval(values[1:] if count > 1 else values[:0]))
        for name, values in ratios.items()
        if not np.isnan(values[0])
    }
    confusion = columns["confusion"].sum(axis=0)
    positives, negatives = (
        (confusion.sum(axis) - confusion.diagonal()).tolist() for axis in (0, 1)
    )
    return Figures(overall, *(dict(zip(classes, n, strict=True)) for n in (positives, negatives)))


def _tally(labels: Labels, truth: Labels, classes: int) -> dict[str, Any]:
    """Return one video's counts, all of which add up over videos."""
    scored = truth != UNLABELLED
    given, true = segments(np.where(scored, labels, UNLABELLED)), segments(truth)
    waits = delays(labels, truth)
    cells = np.bincount(truth[scored] * classes + labels[scored], minlength=classes**2)
    return {
        "videos": 1,
        "confusion": cells.reshape(classes, classes),
        "changes": changes(labels, truth),
        "true_changes": len(waits),
        "needless_changes": needless_changes(labels, truth),
        "edit_score": edit_score(given, true),
        "segments": len(given) + len(true),
        "missed": waits.count(None),
        "delay": sum(wait or 0 for wait in waits),
        **{f"f1_{k}": 2 * matches(given, true, k / 100) for k in OVERLAPS},
    }


def _ratios(sums: dict[str, NDArray[np.float64]]) -> dict[str, NDArray[np.float64]]:
    right, actual = sums["confusion"].diagonal(axis1=1, axis2=2), sums["confusion"].sum(axis=2)
    frames = actual.sum(axis=1)
    rates = ("changes", "true_changes", "needless_changes")
    return {
        "accuracy": right.sum(axis=1) / frames,
        "balanced_accuracy": np.nanmean(right / actual, axis=1),
        **{name: 1000 * sums[name] / frames for name in rates},
        "edit_score": sums["edit_score"] / sums["videos"],
        **{f"f1_{k}": sums[f"f1_{k}"] / sums["segments"] for k in OVERLAPS},
        "delay": sums["delay"] / (sums["true_changes"] - sums["missed"]),
        "missed_changes": sums["missed"] / sums["true_changes"],
    }


def _interval(values: NDArray[np.float64]) -> list[float]:
    defined = values[~np.isnan(values)]
    return list(map(float, np.quantile(defined, [0.025, 0.975]))) if len(defined) else []


def _overlap(first: Segment, second: Segment) -> float:
    shared = min(first.stop, second.stop) - max(first.start, second.start)
    spanned = max(first.stop, second.stop) - min(first.start, second.start)
    return max(shared, 0) / spanned if first.label == second.label else 0
