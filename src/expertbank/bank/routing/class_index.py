"""Which task has which class, and how the classes of one name add up to a label."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor


class ClassIndex:
    """Numbers every task's classes in one row of C columns, and their names as L labels."""

    def __init__(self, classes_by_task: Sequence[Sequence[str]]) -> None:
        names = [name for classes in classes_by_task for name in classes]
        self.counts = [len(classes) for classes in classes_by_task]
        self.labels = sorted(set(names))
        self.task_of = torch.repeat_interleave(torch.tensor(self.counts))  # (C,)
        self.label_of = self.label_indices(names)  # (C,)
        self.holds = torch.zeros(len(self.counts), len(self.labels), dtype=torch.bool)  # (T, L)
        self.holds[self.task_of, self.label_of] = True
        self._starts = [0, *accumulate(self.counts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def columns(self, task: int) -> slice:
        return slice(self._starts[task], self._starts[task + 1])

    def label_indices(self, names: Sequence[str]) -> Tensor:
        """Return each name's index in `labels`, or -1 if the bank has no such label."""
        indices = {label: index for index, label in enumerate(self.labels)}
        return torch.tensor([indices.get(name, -1) for name in names])

    def label_probabilities(self, given_task: Tensor, task_probabilities: Tensor) -> Tensor:
        """P(label) = Σ P(task) P(label | task), from (..., C) and (..., T) to (..., L)."""
        return self._sum_by_label(task_probabilities[..., self.task_of] * given_task)

    def labels_of_likeliest_task(self, label_probabilities: Tensor) -> Tensor:
        """Return a mask (..., L) of the labels of the task whose labels are likeliest together."""
        return self.holds[(label_probabilities @ self.holds.T.double()).argmax(dim=-1)]

    def choose(
        self, given_task: Tensor, task_probabilities: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the label probabilities, the likeliest `allowed` label, and that label's task.

        Where several tasks hold the label, it is the one that gives it the most probability.
        """
        joint = task_probabilities[..., self.task_of] * given_task
        probabilities = self._sum_by_label(joint)
        label = (probabilities * allowed).argmax(dim=-1)
        task = self.task_of[(joint * (self.label_of == label[..., None])).argmax(dim=-1)]
        return probabilities, label, task

    def _sum_by_label(self, joint: Tensor) -> Tensor:
        sums = joint.new_zeros(*joint.shape[:-1], len(self.labels))
        return sums.index_add_(-1, self.label_of, joint)
