"""Adaptify's algorithm 1: an auxiliary model learns, frame by frame, from the joint decision."""

from collections import deque

import numpy as np

from expertbank.video.auxiliary import Auxiliary
from expertbank.video.frames import Frames, Labels, Probabilities

LEAD_IGNORED = 0.15
"""Only a lead of more than this share of a frame's votes counts towards a change of label."""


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
        self._label: int | None = None
        self.guard.reset()
        self._forget()

    def label(self, frames: Frames) -> Labels:
        labels, mains = np.empty(len(frames), dtype=np.int64), self._main(frames)
        for t, (main, frame) in enumerate(zip(mains, self.auxiliary.inputs(frames), strict=True)):
            label = self._choose(self._votes(main, self.auxiliary.probabilities(frame)))
            self._label, overruled = self.guard.check(main, label)
            if overruled:
                self._forget()
                self.auxiliary.probabilities(frame)
            labels[t] = self._label
            self.auxiliary.learn(self._target(main), self.learning_rate, self.momentum)
        return labels

    def _main(self, frames: Frames) -> Probabilities:
        return frames.main

    def _votes(self, main: Probabilities, auxiliary: Probabilities) -> Probabilities:
        """Algorithm 1's α y_main + β Σ b. Until K are held, only the last b counts."""
        was_full = len(self.buffer) == self.size
        self.buffer.append(auxiliary)
        return self.alpha * main + self.beta * (sum(self.buffer) if was_full else auxiliary)

    def _choose(self, votes: Probabilities) -> int:
        return int(votes.argmax())

    def _target(self, main: Probabilities) -> Probabilities:
        """Return what the auxiliary model learns from the frame: the label that it was given."""
        return np.asarray(np.arange(len(main)) == self._label, dtype=np.float64)

    def _forget(self) -> None:
        self.buffer: deque[Probabilities] = deque(maxlen=self.size)
        self.auxiliary.reset()


class SoftAdaptify(Adaptify):
    """Adaptify whose auxiliary model learns probabilities, and never its own decisions.

    As published, it learns the first label that a scene gets, and then insists on it. Here it
    learns the mean of the main model's probabilities and its own as it was trained, so it averages
    two models over the frames that look alike. A label holds until another's leads in the vote,
    summed over frames, pass `margin`.
    """

    def __init__(self, auxiliary: Auxiliary, *, margin: float, **parameters: float) -> None:
        super().__init__(auxiliary, **parameters)
        self.margin = margin
        self._leads: Probabilities = np.zeros(())

    def _main(self, frames: Frames) -> Probabilities:
        return (frames.main + self.auxiliary.as_trained(frames)) / 2

    def _choose(self, votes: Probabilities) -> int:
        if self._label is not None:
            shares = votes / max(votes.sum(), np.finfo(float).tiny)
            self._leads = add_leads(self._leads - LEAD_IGNORED, shares, self._label)
            if self._leads.max() <= self.margin:
                return self._label
            votes = self._leads
        self._leads = np.zeros(())
        return int(votes.argmax())

    def _target(self, main: Probabilities) -> Probabilities:
        return main


class Guard:
    """Stops the auxiliary model from locking onto a label that it taught itself.

    For each class, it sums how much likelier the main model finds it than the label that was given.
    Past `limit`, that class is the label until Adaptify agrees.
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
        self._excess = add_leads(self._excess, main, label)
        if self._excess.max() <= self.limit:
            return label, False
        self._imposed, self._excess = int(self._excess.argmax()), np.zeros(())
        return self._imposed, True


def add_leads(sums: Probabilities, scores: Probabilities, label: int) -> Probabilities:
    """Add each class's lead over `label` to its sum, which never goes under 0 (Page's CUSUM).

    So the time to a change does not grow with the time for which a label has held.
    """
    added: Probabilities = np.maximum(sums + scores - scores[label], 0)
    added[label] = 0
    return added
