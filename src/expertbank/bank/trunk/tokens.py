"""The trunk's network for real scans: a vision transformer, read through its tokens."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from expertbank.bank import networks
from expertbank.bank.images import Normalised

BLOCKS = (3, 6, 9)
"""Features are read after these blocks. Later ones mostly know everyday objects, and are cut."""


class Tokens(Normalised):
    """Maps an image to its mean patch token at several depths, and its last class token.

    Earlier class tokens are left out. They add no accuracy, and 8-bit rounding harms them most.
    """

    def __init__(self, name: str, *, pretrained: bool = False, weights: str | None = None) -> None:
        body = networks.from_timm(name, pretrained, weights, num_classes=0)
        super().__init__(body.mean, body.deviation)
        self.patches: Any = body.network.patch_embed.proj
        self.class_token, self.positions = body.network.cls_token, body.network.pos_embed
        self.blocks: Any = body.network.blocks[: BLOCKS[-1]]
        self.norm: Any = body.network.norm
        self._grid = body.network.patch_embed.grid_size
        self.width: int = (len(BLOCKS) + 1) * body.network.embed_dim
        self.eval().requires_grad_(False).move_to_device()

    @property
    def first_token(self) -> Tensor:
        """The class token (1, 1, width), with its position."""
        token: Tensor = self.class_token + self.positions[:, :1]
        return token

    @property
    def patch_positions(self) -> Tensor:
        """The patches' positions (1, width, rows, columns), as the network was trained on them."""
        grid: Tensor = self.positions[:, 1:].unflatten(1, self._grid).permute(0, 3, 1, 2)
        return grid

    def forward(self, batch: Tensor) -> Tensor:
        """Map (N, 3, size, size) images, with values from 0 to 255, to (N, D) features."""
        tokens, features = self._embed(batch), []
        for depth, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if depth in BLOCKS:
                features.append(self.norm(tokens[:, 1:]).mean(dim=1))
        return torch.cat([*features, self.norm(tokens[:, 0])], dim=1)

    def _embed(self, batch: Tensor) -> Tensor:
        """Return the tokens (N, 1 + patches, width). Padding completes the patches at the edges."""
        margin = self.patches.stride[0] - 1
        maps = self.patches(functional.pad(self.normalise(batch), (0, margin, 0, margin)))
        maps = maps + functional.interpolate(self.patch_positions, maps.shape[2:], mode="bicubic")
        first = self.first_token.expand(len(batch), -1, -1)
        return torch.cat([first, maps.flatten(2).transpose(1, 2)], dim=1)
