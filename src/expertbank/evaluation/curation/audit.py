"""Finds the labels that the other patients' images speak against.

Kernel ridge regression learns the labels of four folds, and scores the fifth. Its squared loss lets
no wrong label pull far. It is then fitted again without the labels that seemed plainly wrong,
and its scores are calibrated.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch.optim import LBFGS

from expertbank.bank.experts.training_set import CHUNK, floored_spread

LANDMARKS = 2000
"""The kernel is taken to this many images, so that time grows in step with the images."""
RIDGE = 0.1
SHARPNESS = 6.0
"""The regression's scores are roughly log probabilities when they are multiplied by this."""
PLAINLY_WRONG = 0.285
"""A label is left out of the second fit if another class scores this much higher."""
USUAL_NOISE, MIXING_VARIANCE = 0.1, 10
SUSPECT_ODDS = 20
"""A label is suspect if another class is this many times as likely."""


class Verdicts(NamedTuple):
    scores: Tensor  # (N,): from 0 to 1, how little the other images support each label
    suggested: Tensor  # (N,): the likeliest class
    is_suspect: Tensor  # (N,)


def judge_labels(features: Tensor, labels: Tensor, folds: Tensor) -> Verdicts:
    """Judge the labels (N,) of features (N, D). A patient's images must share their fold (N,)."""
    kernel, everything = _Kernel(features), torch.ones(len(labels), dtype=torch.bool)
    scores = _cross_validate(kernel, features, labels, folds, everything)
    is_trusted = scores.amax(dim=1) - _own(scores, labels) < PLAINLY_WRONG
    scores = _cross_validate(kernel, features, labels, folds, is_trusted)
    probabilities = _calibrated(scores, labels)
    doubt = 1 - _own(probabilities, labels)
    return Verdicts(doubt, probabilities.argmax(dim=1), are_suspect(probabilities, labels))


def are_suspect(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Return a mask (N,), from probabilities (N, C) by a model that has not seen the images."""
    return probabilities.amax(dim=1) > SUSPECT_ODDS * _own(probabilities, labels)


def _own(by_class: Tensor, labels: Tensor) -> Tensor:
    return by_class.gather(1, labels[:, None])[:, 0]


def _calibrated(scores: Tensor, labels: Tensor) -> Tensor:
    """Turn scores (N, C) into the probabilities of the true classes.

    The fit allows that a true class gets another label by mistake, at a rate for each pair.
    Classes that look alike get gentle odds, so that hard cases rank below wrong labels.
    """
    classes = scores.shape[1]
    shapes = (classes, classes), (classes, classes), (classes,), ()
    mixing, slips, offsets, gain = (scores.new_zeros(s, requires_grad=True) for s in shapes)
    usual_slips = ((1 - USUAL_NOISE) * torch.eye(classes) + USUAL_NOISE / classes).log()
    optimizer = LBFGS([mixing, slips, offsets, gain], max_iter=40, line_search_fn="strong_wolfe")

    def of_true_classes() -> Tensor:
        return ((SHARPNESS + gain) * scores + scores @ mixing + offsets).softmax(dim=1)

    def closure() -> Tensor:
        optimizer.zero_grad()
        of_labels = of_true_classes() @ (usual_slips + slips).softmax(dim=1)
        penalty = (mixing.square() / MIXING_VARIANCE + slips.square()).sum() + offsets @ offsets
        loss = penalty / 2 - _own(of_labels, labels).log().sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    return of_true_classes().detach()


class _Kernel:
    """A Gaussian kernel on standardised features, as explicit features by Nyström's method."""

    def __init__(self, features: Tensor) -> None:
        chosen = torch.randperm(len(features), generator=torch.Generator().manual_seed(0))
        self._centre = (landmarks := features[chosen[:LANDMARKS]]).mean(dim=0)
        self._spread = floored_spread(landmarks) * (2 * features.shape[1]) ** 0.5
        self._landmarks = (landmarks - self._centre) / self._spread
        among = self._to_landmarks(landmarks) + 1e-4 * torch.eye(len(landmarks))
        self._factor, self.width = torch.linalg.cholesky(among), len(landmarks)

    def __call__(self, features: Tensor) -> Tensor:
        solved = torch.linalg.solve_triangular(
            self._factor, self._to_landmarks(features).T, upper=False
        )
        explicit: Tensor = solved.T.float()
        return explicit

    def _to_landmarks(self, features: Tensor) -> Tensor:
        points = (features - self._centre) / self._spread
        return (-torch.cdist(points.double(), self._landmarks.double()).square()).exp()


def _cross_validate(
    kernel: _Kernel, features: Tensor, labels: Tensor, folds: Tensor, is_trusted: Tensor
) -> Tensor:
    """Return class scores (N, C), each from the trusted labels of the other folds."""
    targets = one_hot(labels).float() - 1 / (labels.max() + 1)
    members = [(folds == fold).nonzero()[:, 0] for fold in folds.unique()]
    grams, pulls = [], []
    for rows in members:
        gram, pull = (
            torch.zeros(kernel.width, kernel.width),
            torch.zeros(kernel.width, targets.shape[1]),
        )
        for some in rows[is_trusted[rows]].split(CHUNK):
            explicit = kernel(features[some])
            gram, pull = gram + explicit.T @ explicit, pull + explicit.T @ targets[some]
        grams.append(gram)
        pulls.append(pull)
    scores, all_grams, all_pulls = torch.zeros_like(targets), sum(grams), sum(pulls)
    for rows, gram, pull in zip(members, grams, pulls, strict=True):
        others = (all_grams - gram).double() + RIDGE * torch.eye(kernel.width)
        weights = torch.cholesky_solve((all_pulls - pull).double(), torch.linalg.cholesky(others))
        for some in rows.split(CHUNK):
            scores[some] = kernel(features[some]) @ weights.float()
    return scores.double()
