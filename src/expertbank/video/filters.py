"""The smoothers that only filter the main model's probabilities. Adaptify has to beat them."""

import numpy as np

from expertbank.video.frames import Frames, Labels, Probabilities

FLOOR = 1e-6  # No single frame rules a class out.


class Filter:
    """A smoother that keeps a belief over the classes, and updates it with each frame."""

    def __init__(self) -> None:
        self.belief: Probabilities | None = None

    def step(self, probabilities: Probabilities) -> Probabilities:
        raise NotImplementedError

    def label(self, frames: Frames) -> Labels:
        return np.array([self.step(each).argmax() for each in frames.main], dtype=np.int64)

    def reset(self) -> None:
        self.belief = None


class MovingAverage(Filter):
    """An exponential moving average, in which the newest frame has the share `weight`."""

    def __init__(self, weight: float) -> None:
        super().__init__()
        self.weight = weight

    def step(self, probabilities: Probabilities) -> Probabilities:
        before = probabilities if self.belief is None else self.belief
        self.belief = before + self.weight * (probabilities - before)
        return self.belief


class ForwardFilter(Filter):
    """The forward pass of a hidden Markov model, whose class is redrawn with chance `switch`.

    Neighbouring frames are far from independent, so each one's evidence is raised to `trust`.
    """

    def __init__(self, switch: float, trust: float) -> None:
        super().__init__()
        self.switch, self.trust = switch, trust

    def step(self, probabilities: Probabilities) -> Probabilities:
        belief: Probabilities = (probabilities + FLOOR) ** self.trust
        if self.belief is not None:
            belief *= (1 - self.switch) * self.belief + self.switch / len(belief)
        self.belief = belief / float(belief.sum())
        return self.belief
