"""Exports a transformer in 8-bit integers.

Each layer takes its range from the image that it is given, so the graph takes one image at a time,
and an image's features never depend on its neighbours.
"""

import copy
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional

from expertbank.bank.trunk import export
from expertbank.bank.trunk.graph import Graph
from expertbank.bank.trunk.tokens import Tokens


def quantise(original: Tokens) -> Graph:
    """Quantise the linear layers. The patches, the norms and attention stay in floats."""
    from onnxruntime import quantization

    network = copy.deepcopy(original).cpu()
    for block in network.blocks:
        block.attn.proj = _ScaledByToken(block.attn.proj)
        block.mlp.fc2 = _ScaledByToken(block.mlp.fc2, least=0.5)  # GELU goes down to -0.17.

    def round_graph(exact: Path, rounded: Path) -> None:
        quantization.quantize_dynamic(exact, rounded, ["MatMul"], per_channel=True)

    return export.to_graph(network, round_graph, takes_batches=False)


class _ScaledByToken(nn.Module):
    """A linear layer that sees all tokens at one scale, so that large ones leave levels for all."""

    def __init__(self, linear: nn.Linear, least: float | None = None) -> None:
        super().__init__()
        self.weight, self.bias, self.least = linear.weight, linear.bias, least

    def forward(self, tokens: Tensor) -> Tensor:
        scale = (tokens if self.least else tokens.abs()).amax(dim=-1, keepdim=True)
        scale = scale.clamp(min=self.least or 1e-6)
        return functional.linear(tokens / scale, self.weight) * scale + self.bias
