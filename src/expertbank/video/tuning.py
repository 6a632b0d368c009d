"""Chooses a smoother's parameters on validation videos. All are tuned in this one way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from expertbank.bank.experts.smoother import SmootherKind
from expertbank.settings import AdaptifySettings
from expertbank.video import metrics
from expertbank.video.frames import UNLABELLED, Frames, Labels, Smoother

Grid = Mapping[str, Sequence[float]]
"""Each parameter's values, of which the first is where the search starts."""

CLEAR_GAIN = 0.02
"""The search ignores a smaller gain, as a few calm videos would favour too little smoothing."""
GUARDS = (12, 6, 3)
FILTERS: dict[str, list[Grid]] = {
    "moving-average": [{"weight": (0.1, 0.5, 0.3, 0.2, 0.05, 0.02)}],
    "hmm": [{"switch": (1e-3, 0.1, 1e-2, 1e-5), "trust": (0.5, 1, 0.2)}],
}


@dataclass(frozen=True, eq=False)
class Video:
    """A video's frames with their true labels."""

    frames: Frames
    truth: Labels
    group: str | None = None
    """The same for one patient's videos. Without it, the video stands alone."""

    @property
    def labelled(self) -> int:
        return int((self.truth != UNLABELLED).sum())


@dataclass(frozen=True)
class Attempt:
    """One set of parameters, and its score on the validation videos."""

    parameters: dict[str, float]
    score: float


def adaptify_kind(asked: AdaptifySettings, *, is_head: bool) -> SmootherKind:
    """The head learns probabilities, unless `guard: 0` asks for the method as published."""
    return "soft-adaptify" if is_head and asked.values("guard") != (0,) else "adaptify"


def adaptify_grids(asked: AdaptifySettings, *, is_head: bool) -> list[Grid]:
    """Return the grid for Adaptify's decision, and then the one for its update.

    A network gets the paper's values. Every auxiliary model gets a guard, which the paper lacks.
    """
    deciding: dict[str, Sequence[float]] = {
        "buffer": (1, 3, 4),
        "alpha": (1,),
        "beta": (1, 0.8, 0.5),
    }
    learning: dict[str, Sequence[float]] = {
        "learning_rate": (1e-4, 1e-3),
        "momentum": (0.9, 0),
        "guard": GUARDS,
    }
    if is_head:
        deciding |= {"buffer": (1, 2, 4), "beta": (2, 1, 0.5)}
        learning |= {"learning_rate": (0.3, 1, 3), "momentum": (0, 0.5)}
    if adaptify_kind(asked, is_head=is_head) == "soft-adaptify":
        deciding["margin"] = (0.75, 0.3, 2)
    return [
        {name: asked.values(name) or values for name, values in grid.items()}
        for grid in (deciding, learning)
    ]


def tune(
    make: Callable[..., Smoother], grids: Sequence[Grid], videos: Sequence[Video]
) -> tuple[Attempt, list[Attempt]]:
    """Return the best attempt and all attempts. Each grid starts from the previous grid's best."""
    attempts: list[Attempt] = []

    def attempt(parameters: dict[str, float]) -> Attempt:
        if known := next((each for each in attempts if each.parameters == parameters), None):
            return known
        labels = run(make(**parameters), videos)
        attempts.append(Attempt(parameters, metrics.score(labels, [v.truth for v in videos])))
        return attempts[-1]

    chosen = attempt({name: values[0] for grid in grids for name, values in grid.items()})
    for grid in grids:
        points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        best = max((attempt(chosen.parameters | point) for point in points), key=lambda a: a.score)
        chosen = best if best.score > chosen.score + CLEAR_GAIN else chosen
    return chosen, attempts


def run(smoother: Smoother, videos: Sequence[Video]) -> list[Labels]:
    """Label each video, from a fresh start."""
    labels = []
    for video in videos:
        smoother.reset()
        labels.append(smoother.label(video.frames))
    return labels


def run_in_windows(smoother: Smoother, video: Video, window: int, stride: int) -> Labels:
    """The paper's protocol: for each evaluated frame, start afresh `window` frames before it."""
    labels = np.full(len(video.truth), UNLABELLED)
    for frame in np.flatnonzero(video.truth != UNLABELLED)[::stride].tolist():
        smoother.reset()
        labels[frame] = smoother.label(video.frames.between(max(frame - window, 0), frame + 1))[-1]
    return labels
