"""Temperature scaling, for a weighted sum of several scores."""

from collections.abc import Sequence

import torch
from torch import Tensor

LOG_WEIGHT_RANGE = 10  # This keeps the line search from overflowing.
OFFSET_DEVIATION = 0.5


def fit_weights(
    scores: Tensor, right: Tensor, prior: Sequence[float], importance: Tensor | None = None
) -> list[float]:
    """Return the weights under which softmax(scores @ weights) best predicts a right option.

    `scores` is (N, options, sources), `right` is an (N, options) mask, and `importance` (N,) says
    how many images each row counts for. A log-normal prior keeps the weights finite where the
    sample has no errors to learn from. A prior of 0 gives 0.
    """
    return _fit(scores, right, prior, importance, offset_deviation=0)[0]


def fit_weights_and_offsets(
    scores: Tensor, right: Tensor, prior: Sequence[float], importance: Tensor
) -> tuple[list[float], list[float]]:
    """Do as `fit_weights` does, for softmax(scores @ weights + offsets)."""
    return _fit(scores, right, prior, importance, OFFSET_DEVIATION)


def log_losses(scores: Tensor, right: Tensor) -> Tensor:
    """Return minus the log probability (N,) that softmax(scores) gives to the `right` options."""
    return -scores.log_softmax(dim=1).masked_fill(~right, -torch.inf).logsumexp(dim=1)


def _fit(
    scores: Tensor,
    right: Tensor,
    prior: Sequence[float],
    importance: Tensor | None,
    offset_deviation: float,
) -> tuple[list[float], list[float]]:
    expected = scores.new_tensor(prior)
    # Both are in units of their priors' deviations.
    log_ratios, shifts = (scores.new_zeros(scores.shape[d], requires_grad=True) for d in (2, 1))
    optimizer = torch.optim.LBFGS([log_ratios, shifts], max_iter=50, line_search_fn="strong_wolfe")

    def fitted() -> tuple[Tensor, Tensor]:
        ratios = log_ratios.clamp(-LOG_WEIGHT_RANGE, LOG_WEIGHT_RANGE).exp()
        return expected * ratios, offset_deviation * shifts

    def closure() -> Tensor:
        optimizer.zero_grad()
        weights, offsets = fitted()
        losses = log_losses(scores @ weights + offsets, right)
        loss = losses.sum() if importance is None else losses @ importance
        loss = loss + (log_ratios.square().sum() + shifts.square().sum()) / 2
        loss.backward()
        return loss

    optimizer.step(closure)
    weights, offsets = fitted()
    return weights.tolist(), offsets.tolist()
