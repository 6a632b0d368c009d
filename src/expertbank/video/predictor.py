"""Labels one video's frames as they come, in memory that does not grow."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from expertbank.bank.bank import Bank
from expertbank.bank.images import Pixels
from expertbank.bank.prediction import Answer
from expertbank.bank.routing.routing import Evidence
from expertbank.settings import Router
from expertbank.video import smoothers
from expertbank.video.filters import ForwardFilter, MovingAverage
from expertbank.video.frames import Frames, Smoother

TASK_SWITCH, TASK_TRUST = 1e-4, 0.2  # About four sure frames move a video to another task.
CONFIDENCE_WEIGHT = 0.2
UNKNOWN_LIMIT = 1.0


class Follower:
    def __init__(self, bank: Bank, router: Router = "blend") -> None:
        self.bank, self.router = bank, router
        self._smoothers: dict[int, Smoother | None] = {}
        self.reset()

    def reset(self) -> None:
        """Before another video."""
        self._tasks = ForwardFilter(TASK_SWITCH, TASK_TRUST)
        self._task: int | None = None
        self._recent = MovingAverage(CONFIDENCE_WEIGHT)
        self._unknown: bool | None = None
        self._doubt = 0.0

    def follow(
        self, images: Sequence[Pixels], features: Tensor, evidence: Evidence
    ) -> list[Answer | None]:
        """The next frames' answers. None, where the video's task has no smoother."""
        unknown = [self._is_unknown(each) for each in evidence.remoteness.amin(dim=1).tolist()]
        singles = self.bank.routing.task_probabilities(evidence[:, None], self.router).numpy()
        singles[evidence.unknown.numpy()] = 1  # Such a frame has no say.
        beliefs = np.array([self._tasks.step(each) for each in singles])

        answers: list[Answer | None] = []
        for task, run in groupby(beliefs.argmax(axis=1).tolist()):
            at = slice(len(answers), len(answers) + len(list(run)))
            answers += self._label(
                task,
                images[at],
                features[at],
                evidence[at],
                beliefs[at, task].tolist(),
                unknown[at],
            )
        return answers

    def _label(
        self,
        task: int,
        images: Sequence[Pixels],
        features: Tensor,
        evidence: Evidence,
        beliefs: Sequence[float],
        unknown: Sequence[bool],
    ) -> Sequence[Answer | None]:
        if (smoother := self._turn_to(task)) is None:
            return [None] * len(images)
        if not self.bank.routing.as_published:  # Whose backbones have all run already
            evidence = self.bank.consult(evidence, images, torch.full((len(images),), task))
        main = evidence.refined[:, self.bank.routing.task_of == task].numpy()
        known = self.bank.experts[task].task
        answers = []
        for t, label in enumerate(smoother.label(Frames(main, features, images)).tolist()):
            confidence = float(beliefs[t] * self._recent.step(main[t])[label])
            name = known.classes[label]
            answers.append(
                Answer(None if unknown[t] else name, name, known.name, confidence, unknown[t])
            )
        return answers

    def _turn_to(self, task: int) -> Smoother | None:
        if task not in self._smoothers:
            self._smoothers[task] = smoothers.of(self.bank.experts[task])
        if (smoother := self._smoothers[task]) and task != self._task:
            smoother.reset()
            self._recent.reset()
        self._task = task
        return smoother

    def _is_unknown(self, remoteness: float) -> bool:
        """Frames near the threshold would flicker. One that is far from it decides at once."""
        excess = math.log(max(remoteness, 1e-9))
        self._doubt = max(self._doubt + (-excess if self._unknown else excess), 0)
        if self._unknown is None or self._doubt > UNKNOWN_LIMIT:
            self._unknown, self._doubt = excess > 0, 0
        return self._unknown
