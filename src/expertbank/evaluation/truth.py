"""Matches the class names of labelled images with a bank's labels, which belong to domains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from expertbank import spelling
from expertbank.bank.bank import Bank

OWN_CLASS_IMAGES, OWN_CLASS_SHARE = 20, 0.25
"""A second domain needs this many of a name's images, or this share, for them to be its own."""


@dataclass(frozen=True, eq=False)
class Truth:
    """The true classes of N images."""

    names: Sequence[str]
    labels: Tensor  # (N,): indices into `Bank.labels`, or -1 for a class that was not learned

    @classmethod
    def of_task(cls, bank: Bank, task: str, targets: Tensor) -> Self:
        """Take images of a known task. `targets` (N,) are indices into its classes."""
        names = [bank.expert(task).task.classes[target] for target in targets.tolist()]
        return cls.of_domain(bank, bank.domain_of(task).name, names)

    @classmethod
    def of_domain(cls, bank: Bank, domain: str, names: Sequence[str]) -> Self:
        """Take images of a known domain. The bank need not have it, nor all of their classes."""
        index = {label.name: at for at, label in enumerate(bank.labels) if label.domain == domain}
        return cls(names, torch.tensor([index.get(name, -1) for name in names], dtype=torch.long))

    @classmethod
    def by_name(cls, bank: Bank, names: Sequence[str], chosen: Tensor) -> Self:
        """Take images of any domains.

        Where several have a class of one name, it belongs to the one that most of its images went
        to, which `chosen` (N,) tells. Another of them keeps the images that it got only if they are
        too many to be mistakes.
        """
        labels = torch.full((len(names),), -1)
        for name in set(names):
            spelled = [spelling.as_known([name], domain.labels)[name] for domain in bank.domains]
            holders = [i for i, domain in enumerate(bank.domains) if spelled[i] in domain.labels]
            rows = torch.tensor([each == name for each in names])
            votes = chosen[rows].bincount(minlength=len(bank.domains)).tolist()
            for rank, index in enumerate(sorted(holders, key=votes.__getitem__, reverse=True)):
                label = bank.label_indices(bank.domains[index], [spelled[index]])
                if rank == 0:
                    labels[rows] = label
                elif votes[index] >= min(OWN_CLASS_IMAGES, OWN_CLASS_SHARE * sum(votes)):
                    labels[rows & (chosen == index)] = label
        return cls(names, labels)

    @property
    def is_learned(self) -> Tensor:
        return self.labels >= 0

    @property
    def unlearned_classes(self) -> list[str]:
        return sorted({self.names[row] for row in (~self.is_learned).nonzero()[:, 0].tolist()})

    def rows_by_task(self, bank: Bank) -> dict[str, Tensor]:
        """Return a mask (N,) of the images of each task's classes, for the tasks that have any."""
        masks = {
            task: torch.isin(self.labels, bank.label_indices(bank.domain_of(task), e.task.classes))
            for task, e in zip(bank.tasks, bank.experts, strict=True)
        }
        return {task: mask for task, mask in masks.items() if mask.any()}

    def rows_by_class(self, shown: Mapping[int, str]) -> dict[str, Tensor]:
        """Return a mask (N,) of each class's images. `shown` names the bank's labels."""
        masks = {shown[i]: self.labels == i for i in self.labels[self.is_learned].unique().tolist()}
        for name in self.unlearned_classes:
            masks[name] = torch.tensor([each == name for each in self.names])
        return dict(sorted(masks.items()))
