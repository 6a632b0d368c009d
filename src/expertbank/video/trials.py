"""Measures every way of labelling frames alike, on the same validation and test videos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import numpy as np

from expertbank.video import metrics, tuning
from expertbank.video.frames import UNLABELLED, Labels, Smoother
from expertbank.video.results import SmootherResult
from expertbank.video.tuning import Grid, Video

Labeller = Callable[[Sequence[Video]], list[Labels]]


@dataclass(frozen=True)
class SmootherTrial:
    result: SmootherResult
    labels: list[list[int]]
    """The labels that it gave to each test video."""


@dataclass(frozen=True, eq=False)
class VideoBenchmark:
    """The held-out videos of one task, and the ways to score something on them."""

    validation: Sequence[Video]
    test: Sequence[Video]
    classes: Sequence[str]
    seconds_per_frame: float
    """The time that decoding and the main model take."""
    window: int | None
    """If given, smoothers are also scored by the paper's protocol, with this many frames."""
    stride: int

    def try_smoother(
        self,
        name: str,
        grids: Sequence[Grid],
        stand_in: Callable[..., Smoother],
        make: Callable[..., Smoother],
    ) -> SmootherTrial:
        """Tune a stand-in on the validation videos, and test the smoother with its parameters."""
        best, attempts = tuning.tune(stand_in, grids, self.validation)
        trial = self._test_smoother(name, best.score, make(**best.parameters))
        result = replace(trial.result, parameters=best.parameters, attempts=attempts)
        return replace(trial, result=result)

    def try_fixed(self, name: str, smoother: Smoother) -> SmootherTrial:
        """Score a smoother that has nothing to tune."""
        return self._test_smoother(name, self._validate(partial(tuning.run, smoother)), smoother)

    def try_labeller(self, name: str, stand_in: Labeller, label: Labeller) -> SmootherTrial:
        """Score a model that labels each frame by itself."""
        return self._test(name, self._validate(stand_in), label)

    def _validate(self, label: Labeller) -> float:
        return metrics.score(label(self.validation), [each.truth for each in self.validation])

    def _test(self, name: str, score: float, label: Labeller) -> SmootherTrial:
        start = perf_counter()
        labels = label(self.test)
        seconds = self.seconds_per_frame + (perf_counter() - start) / sum(map(len, labels))
        truths = [each.truth for each in self.test]
        patients = [each.group or str(number) for number, each in enumerate(self.test)]
        figures = metrics.measure(labels, truths, self.classes, patients)
        result = SmootherResult(name, score, figures, 1 / seconds)
        return SmootherTrial(result, [each.tolist() for each in labels])

    def _test_smoother(self, name: str, score: float, smoother: Smoother) -> SmootherTrial:
        trial = self._test(name, score, partial(tuning.run, smoother))
        if self.window is None:
            return trial
        labels = np.concatenate(
            [tuning.run_in_windows(smoother, each, self.window, self.stride) for each in self.test]
        )
        truth = np.concatenate([each.truth for each in self.test])
        accuracy = float((labels == truth)[labels != UNLABELLED].mean())
        return replace(trial, result=replace(trial.result, window_accuracy=accuracy))
