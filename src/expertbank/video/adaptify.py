"""Adaptify's algorithm 1: an auxiliary model learns, frame by frame, from the joint decision."""

from collections import deque

import numpy as np

from expertbank.video.auxiliary import Auxiliary
from expertbank.video.frames import Frames, Labels, Probabilities


class Adaptify:
    """A smoother that labels each frame by the main and the auxiliary model together."""

    def __init__(
        self,
        auxiliary: Auxiliary,
        *,
        buffer: float,
        alpha: float,
        beta: float,
        learning_rate: float,
        momentum: float,
        guard: float,
    ) -> None:
        """`buffer` is the paper's K. With a `guard` of 0, the algorithm is as published."""
        self.auxiliary, self.size = auxiliary, int(buffer)
        self.alpha, self.beta = alpha, beta
        self.learning_rate, self.momentum = learning_rate, momentum
        self.guard = Guard(guard)
        self.reset()

    def reset(self) -> None:
        self.guard.reset()
        self._forget()

    def label(self, frames: Frames) -> Labels:
        labels = np.empty(len(frames), dtype=np.int64)
        for t, frame in enumerate(self.auxiliary.inputs(frames)):
            label = self._combine(frames.main[t], self.auxiliary.probabilities(frame))
            labels[t], overruled = self.guard.check(frames.main[t], label)
            if overruled:
                self._forget()
                self.auxiliary.probabilities(frame)
            self.auxiliary.learn(int(labels[t]), self.learning_rate, self.momentum)
        return labels

    def _combine(self, main: Probabilities, auxiliary: Probabilities) -> int:
        """Algorithm 1's argmax(α y_main + β Σ b). Until K are held, only the last b counts."""
        was_full = len(self.buffer) == self.size
        self.buffer.append(auxiliary)
        votes = sum(self.buffer) if was_full else auxiliary
        return int((self.alpha * main + self.beta * votes).argmax())

    def _forget(self) -> None:
        self.buffer: deque[Probabilities] = deque(maxlen=self.size)
        self.auxiliary.reset()


class Guard:
    """Stops the auxiliary model from locking onto a label that it taught itself.

    For each class, it sums how much likelier the main model finds it than the label that was given,
    never going under 0 (Page's CUSUM). So the time to a correction does not grow with the time
    that the wrong label has held. Past `limit`, that class is the label until Adaptify agrees.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.reset()

    def reset(self) -> None:
        self._excess: Probabilities = np.zeros(())
        self._imposed: int | None = None

    def check(self, main: Probabilities, proposed: int) -> tuple[int, bool]:
        """Return the frame's label, and whether the guard has just stepped in."""
        if not self.limit:
            return proposed, False
        if proposed == self._imposed:
            self._imposed = None
        label = proposed if self._imposed is None else self._imposed
        self._excess = np.maximum(self._excess + main - main[label], 0)
        self._excess[label] = 0
        if self._excess.max() <= self.limit:
            return label, False
        self._imposed, self._excess = int(self._excess.argmax()), np.zeros(())
        return self._imposed, True
