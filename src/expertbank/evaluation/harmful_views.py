"""Finds the kinds of change that alter a task's finding, as brightness does a stain's grade.

A view of such a kind may show another class than its label says, and so teaches the wrong thing. A
quick linear model tells that: in cross-validation, it is then clearly better without the views.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from expertbank.bank.class_balance import even_shares
from expertbank.bank.experts.training_set import TrainingSet, floored_spread
from expertbank.evaluation.estimate import Loss

LEAST_LOSS = 0.03
"""Views must cost this much balanced accuracy, and more than noise, before any kind is left out."""
TOLERATED_LOSS = 0.015
"""Kinds are then left out, the worst first, until the remaining views cost no more than this."""
RIDGE = 0.1


class Views(NamedTuple):
    """A task's images and views, as M rows."""

    training: TrainingSet
    folds: Tensor  # (M,)
    changes: Tensor  # (M, K): a mask of the kinds of change that made each row


def harmful_kinds(views: Views) -> list[int]:
    """Return the columns of `changes` whose views should not be learned."""
    model, harmful = _LinearModel(views), []
    without_views = model.scores(learned=~model.is_view)
    loss = model.loss(without_views, model.scores(learned=torch.ones_like(model.is_view)))
    if loss.value < LEAST_LOSS or loss.beyond_noise <= 0:
        return []
    for kind in model.errors_by_kind(without_views).argsort(descending=True, stable=True).tolist():
        harmful.append(kind)
        with_the_rest = model.scores(learned=~model.changes[:, harmful].any(dim=1))
        if model.loss(without_views, with_the_rest).value <= TOLERATED_LOSS:
            break
    return harmful


class _LinearModel:
    """Ridge regression on standardised features, in its dual form. All classes weigh the same."""

    def __init__(self, views: Views) -> None:
        training, rows = views.training, views.training.rows
        self.is_view, self.changes = training.is_view[rows], views.changes[rows]
        self._targets, self._groups = training.targets[rows], training.groups[rows]
        self._folds, self._wanted = views.folds[rows], one_hot(self._targets).float()
        features = training.features[rows]
        standardised = (features - features.mean(dim=0)) / floored_spread(features)
        self._kernel = standardised @ standardised.T / features.shape[1] + 1

    def scores(self, learned: Tensor) -> Tensor:
        """Score each row (M, C) by a model of the other folds' rows in the mask `learned`."""
        found = torch.zeros_like(self._wanted)
        for held_out in self._folds == self._folds.unique()[:, None]:
            if (rows := learned & ~held_out).any():
                kernel = self._kernel[rows][:, rows]
                # An image and its views weigh as much as the image would alone.
                importance = even_shares(self._targets[rows]) * (rows & ~self.is_view).sum()
                kernel.diagonal().add_(RIDGE / importance)
                weights = torch.cholesky_solve(self._wanted[rows], torch.linalg.cholesky(kernel))
                found[held_out] = self._kernel[held_out][:, rows] @ weights
        return found

    def loss(self, better: Tensor, worse: Tensor) -> Loss:
        """Return the balanced accuracy lost between two `scores`, on the images as they are."""
        images, targets = ~self.is_view, self._targets[~self.is_view]
        before, after = ((e[images].argmax(dim=1) == targets).double() for e in (better, worse))
        return Loss.balanced(before - after, targets, self._groups[images])

    def errors_by_kind(self, scores: Tensor) -> Tensor:
        """Return how much each kind of change (K,) adds to the squared error of `scores`."""
        errors = (scores - self._wanted).square().sum(dim=1, keepdim=True)
        causes = torch.cat([self.changes, torch.ones_like(self.is_view)[:, None]], dim=1).float()
        effects: Tensor = torch.linalg.lstsq(causes, errors, driver="gelsd").solution[:-1, 0]
        return effects
