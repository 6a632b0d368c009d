"""How right and how steady a video's labels are. Unlabelled frames count in no figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from expertbank.intervals import Array, Mean
from expertbank.video.frames import UNLABELLED, Labels

OVERLAPS = (10, 25, 50)
FRAMES_PER_NEEDLESS_CHANGE = 10
UNBOUNDED = ("changes", "true_changes", "needless_changes", "delay")


class Segment(NamedTuple):
    label: int
    start: int
    stop: int


@dataclass(frozen=True)
class Figure:
    """A value and, if there are several patients, its 95% interval."""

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


def measure(
    labels: Sequence[Labels],
    truths: Sequence[Labels],
    classes: Sequence[str],
    patients: Sequence[str] = (),
) -> Figures:
    """Return every figure, over all videos together. Without `patients`, each has its own."""
    groups = np.unique(patients or range(len(labels)), return_inverse=True)[1]
    given, truth = np.concatenate(labels), np.concatenate(truths)
    is_right, group_of_frame = given == truth, np.repeat(groups, list(map(len, labels)))
    overall = {
        "accuracy": _figure(Mean.of(is_right, group_of_frame, truth != UNLABELLED)),
        "balanced_accuracy": _figure(Mean.balanced(is_right, group_of_frame, truth)),
    }
    by_video = list(map(_ratios, labels, truths))
    for name in by_video[0]:
        parts, wholes = np.array([each[name] for each in by_video], float).T
        if wholes.any():
            top = _highest_plausible(parts, wholes) if name in UNBOUNDED else 1
            overall[name] = _figure(Mean.of_ratio(parts / top, wholes, groups), top)
    is_wrong = ~is_right & (truth != UNLABELLED)
    positives, negatives = (
        np.bincount(e[is_wrong], minlength=len(classes)) for e in (given, truth)
    )
    return Figures(
        overall, *(dict(zip(classes, n.tolist(), strict=True)) for n in (positives, negatives))
    )


def _ratios(labels: Labels, truth: Labels) -> dict[str, tuple[float, float]]:
    """Return one video's figures as numerators and denominators, which add up over videos."""
    scored = truth != UNLABELLED
    given, true = segments(np.where(scored, labels, UNLABELLED)), segments(truth)
    waits, thousands = delays(labels, truth), scored.sum() / 1000
    found = [wait for wait in waits if wait is not None]
    count = len(given) + len(true)
    return {
        "changes": (changes(labels, truth), thousands),
        "true_changes": (len(waits), thousands),
        "needless_changes": (needless_changes(labels, truth), thousands),
        "edit_score": (edit_score(given, true), 1),
        **{f"f1_{k}": (2 * matches(given, true, k / 100), count) for k in OVERLAPS},
        "delay": (sum(found), len(found)),
        "missed_changes": (len(waits) - len(found), len(waits)),
    }


def _highest_plausible(counts: Array, wholes: Array) -> float:
    """Return how bad a further patient is taken to be, where a figure has no upper end.

    That is twice the worst video's figure, or what one more count would give a typical video.
    """
    counts, wholes = counts[wholes > 0], wholes[wholes > 0]
    return float(max(2 * (counts / wholes).max(), 1 / wholes.mean()))


def _figure(mean: Mean, top: float = 1) -> Figure:
    measured = mean.measure()
    bounds = (measured.low, measured.high) if len(mean.shares) > 1 else ()
    return Figure(*(top * each for each in (mean.value, *bounds)))


def _overlap(first: Segment, second: Segment) -> float:
    shared = min(first.stop, second.stop) - max(first.start, second.start)
    spanned = max(first.stop, second.stop) - min(first.start, second.start)
    return max(shared, 0) / spanned if first.label == second.label else 0
