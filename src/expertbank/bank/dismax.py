"""The DisMax head and loss (Macêdo et al., 2022), as equation 1 of the CTP paper gives them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

ENTROPIC_SCALE = 10.0


def isometric_distances(features: Tensor, prototypes: Tensor, scale: Tensor) -> Tensor:
    """Equation 1's D = |s| √(1 - cos), as (N, C), between (N, D) features and (C, D) prototypes."""
    cosine = functional.normalize(features) @ functional.normalize(prototypes).T
    return scale.abs() * (1 - cosine).clamp(min=1e-12).sqrt()


def enhanced_logits(distances: Tensor) -> Tensor:
    """Equation 1's L = -(D + mean D). Higher is nearer."""
    return -(distances + distances.mean(dim=1, keepdim=True))


def loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return cross-entropy at the entropic scale. Inference drops it, so entropy stays high."""
    return functional.cross_entropy(ENTROPIC_SCALE * logits, targets)


class DisMaxHead(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.prototypes = nn.Parameter(torch.randn(classes, features))
        self.scale = nn.Parameter(torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        return enhanced_logits(isometric_distances(features, self.prototypes, self.scale))
