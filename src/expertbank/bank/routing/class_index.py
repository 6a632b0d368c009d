"""Which committee has which class, and how the classes of one name add up to a label."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor


class ClassIndex:
    """Numbers every committee's classes in one row of C columns, and their names as L labels.

    Committees share a label only where batches do not merge, as in the paper's recipe.
    """

    def __init__(self, classes_by_committee: Sequence[Sequence[str]]) -> None:
        names = [name for classes in classes_by_committee for name in classes]
        self.counts = [len(classes) for classes in classes_by_committee]
        self.labels = sorted(set(names))
        self.committee_of = torch.repeat_interleave(torch.tensor(self.counts))  # (C,)
        self.even_shares = 1 / torch.tensor(self.counts).double()[self.committee_of]  # (C,)
        self.label_of = self.label_indices(names)  # (C,)
        self.holds = torch.zeros(len(self.counts), len(self.labels), dtype=torch.bool)  # (T, L)
        self.holds[self.committee_of, self.label_of] = True
        self._starts = [0, *accumulate(self.counts)]

    def __len__(self) -> int:
        return self._starts[-1]

    def columns(self, committee: int) -> slice:
        return slice(self._starts[committee], self._starts[committee + 1])

    def label_indices(self, names: Sequence[str]) -> Tensor:
        """Return each name's index in `labels`, or -1 if the domain has no such label."""
        indices = {label: index for index, label in enumerate(self.labels)}
        return torch.tensor([indices.get(name, -1) for name in names], dtype=torch.long)

    def joint(self, given_committee: Tensor, committee_probabilities: Tensor) -> Tensor:
        """P(committee, class) = P(committee) P(class | committee), as (..., C)."""
        return committee_probabilities[..., self.committee_of] * given_committee

    def sum_by_label(self, by_class: Tensor) -> Tensor:
        """Add up values (..., C) to (..., L)."""
        sums = by_class.new_zeros(*by_class.shape[:-1], len(self.labels))
        return sums.index_add_(-1, self.label_of, by_class)

    def labels_of_likeliest_committee(self, label_probabilities: Tensor) -> Tensor:
        """Return a mask (..., L) of the labels of the committee whose labels are likeliest."""
        return self.holds[(label_probabilities @ self.holds.T.double()).argmax(dim=-1)]

    def choose(self, joint: Tensor, allowed: Tensor) -> Tensor:
        """Return the column of the likeliest `allowed` label.

        Where several committees hold the label, it is that of the one that gives it the most.
        """
        label = (self.sum_by_label(joint) * allowed).argmax(dim=-1)
        return (joint * (self.label_of == label[..., None])).argmax(dim=-1)
