"""The screened videos, on which every way of labelling frames is measured alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from expertbank.video import metrics, tuning
from expertbank.video.frames import UNLABELLED, Labels, Smoother
from expertbank.video.results import Row
from expertbank.video.tuning import Video


@dataclass(frozen=True)
class Tried:
    """A row of the results, and its labels for each test video."""

    row: Row
    labels: list[list[int]]


@dataclass(frozen=True, eq=False)
class Bench:
    validation: Sequence[Video]
    test: Sequence[Video]
    classes: Sequence[str]
    seconds_per_frame: float

    def measure(self, name: str, label: Callable[[Sequence[Video]], list[Labels]]) -> Tried:
        score = metrics.score(label(self.validation), [each.truth for each in self.validation])
        return self.tested(name, score, label)

    def tested(
        self, name: str, score: float, label: Callable[[Sequence[Video]], list[Labels]]
    ) -> Tried:
        start = perf_counter()
        labels = label(self.test)
        pace = self.seconds_per_frame + (perf_counter() - start) / sum(map(len, labels))
        figures = metrics.measure(labels, [each.truth for each in self.test], self.classes)
        return Tried(Row(name, score, figures, 1 / pace), [each.tolist() for each in labels])

    def in_windows(self, smoother: Smoother, window: int | None, stride: int) -> float | None:
        """Accuracy under the paper's protocol, if there is a window."""
        if window is None:
            return None
        labels = np.concatenate(
            [tuning.run_in_windows(smoother, v, window, stride) for v in self.test]
        )
        truth = np.concatenate([each.truth for each in self.test])
        return float((labels == truth)[labels != UNLABELLED].mean())
