"""The network whose logits the noise region reads.

CTP needs experts that are undecided on other tasks' images, but no expert has seen any. So this
network is trained for each version of a domain, on features that are drawn from its density.
"""

from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from expertbank.bank.class_balance import even_shares
from expertbank.bank.experts.network import EmptyLinear, initialise
from expertbank.bank.images import device
from expertbank.bank.routing.density import Density

WIDTH, BATCH, STEPS, LEARNING_RATE = 64, 256, 150, 0.03
SPREAD = 1.25
"""New images lie further from their class's mean than those that gave the covariance."""


def logit_counts(class_counts: Sequence[int]) -> list[int]:
    """Return each committee's logit count. One class gets two, or it could not be undecided."""
    return [max(count, 2) for count in class_counts]


class RoutingNetwork(nn.Module):
    """Maps (N, D) features to all committees' logits, side by side.

    It reads the features along the directions in which the class means differ.
    """

    projection: Tensor
    origin: Tensor

    def __init__(self, projection: Tensor, origin: Tensor, logits: int) -> None:
        super().__init__()
        self.register_buffer("projection", projection)
        self.register_buffer("origin", origin)
        width = max(WIDTH, logits)
        hidden = [EmptyLinear(len(origin), width), nn.GELU(), EmptyLinear(width, width), nn.GELU()]
        self.layers = nn.Sequential(*hidden, EmptyLinear(width, logits))

    @classmethod
    def from_state(cls, state: Mapping[str, Tensor]) -> Self:
        network = cls(state["projection"], state["origin"], len(state["layers.4.bias"]))
        network.load_state_dict(state)
        return network.requires_grad_(False)

    @classmethod
    @torch.enable_grad()
    def fit(cls, density: Density, class_counts: Sequence[int]) -> Self:
        """Train each committee's logits to name its own classes, and to be equal on all others."""
        middle = density.centres.mean(dim=0)
        axes = torch.linalg.svd(density.centres - middle, full_matrices=False).Vh[:-1].T
        centres = (density.centres - middle) @ axes
        scale = (centres.square().mean(dim=0) + SPREAD**2).rsqrt()
        counts, generator = logit_counts(class_counts), torch.Generator().manual_seed(0)
        network = cls(density.whitening @ axes * scale, middle @ axes * scale, sum(counts))
        initialise(network, generator)

        chances = even_shares(torch.repeat_interleave(torch.tensor(class_counts)))
        targets = _targets(class_counts)
        device()  # This hides a GPU that would break the optimizer.
        optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=STEPS)
        for _ in range(STEPS):
            classes = torch.multinomial(chances, BATCH, True, generator=generator)
            noise = SPREAD * torch.randn(BATCH, len(scale), generator=generator)
            logits = network.layers((centres[classes] + noise) * scale)
            guesses = torch.cat([own.log_softmax(dim=1) for own in logits.split(counts, 1)], dim=1)
            optimizer.zero_grad()
            functional.kl_div(guesses, targets[classes], reduction="batchmean").backward()
            optimizer.step()
            schedule.step()
        return network.requires_grad_(False)

    def aligned_to(self, own: Density, other: Density) -> Self:
        """Return this network for another density of the same classes, without training it again.

        The other's class means are turned as nearly as possible onto those that it has learned,
        which is the orthogonal Procrustes problem.
        """
        scaled_axes = torch.linalg.solve_triangular(own.whitening, self.projection, upper=True)
        scale, middle = scaled_axes.norm(dim=0), other.centres.mean(dim=0)
        learned = (own.centres @ scaled_axes - self.origin) / scale
        left, _, right = torch.linalg.svd((other.centres - middle).T @ learned, full_matrices=False)
        axes = left @ right * scale
        inputs = {"projection": other.whitening @ axes, "origin": middle @ axes}
        return self.from_state(self.state_dict() | inputs)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.layers(features @ self.projection - self.origin).double()
        return logits


def _targets(class_counts: Sequence[int]) -> Tensor:
    """Return, for each class, the probabilities that every committee's logits should give."""
    pairs = list(zip(class_counts, logit_counts(class_counts), strict=True))
    sure: Tensor = torch.block_diag(*(torch.eye(*pair) for pair in pairs))
    is_own = torch.block_diag(*(torch.ones(*pair) for pair in pairs)).bool()
    undecided = torch.cat([torch.full((logits,), 1 / logits) for _, logits in pairs])
    return sure.where(is_own, undecided)
