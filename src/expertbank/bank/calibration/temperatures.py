"""Temperature scaling, for a weighted sum of several scores."""

from collections.abc import Sequence

import torch
from torch import Tensor

LOG_WEIGHT_RANGE = 10  # This keeps the line search from overflowing.


def fit_weights(scores: Tensor, right: Tensor, prior: Sequence[float]) -> list[float]:
    """Return the weights under which softmax(scores @ weights) best predicts a right option.

    `scores` is (N, options, sources), and `right` is an (N, options) mask. A log-normal prior keeps
    the weights finite where the sample has no errors to learn from. A prior of 0 gives 0.
    """
    expected = scores.new_tensor(prior)
    offsets = torch.zeros_like(expected, requires_grad=True)
    optimizer = torch.optim.LBFGS([offsets], max_iter=50, line_search_fn="strong_wolfe")

    def weights() -> Tensor:
        return expected * offsets.clamp(-LOG_WEIGHT_RANGE, LOG_WEIGHT_RANGE).exp()

    def closure() -> Tensor:
        optimizer.zero_grad()
        log_probabilities = (scores @ weights()).log_softmax(dim=1)
        log_likelihood = log_probabilities.masked_fill(~right, -torch.inf).logsumexp(dim=1).sum()
        loss = -log_likelihood + offsets.square().sum() / 2
        loss.backward()
        return loss

    optimizer.step(closure)
    return weights().tolist()
