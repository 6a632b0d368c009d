"""The trunk's network. It is defined here alone: any other runtime gets an export of it."""

from typing import Any

import timm
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from expertbank.bank import networks
from expertbank.bank.images import Normalised

STAGES = (0, 1, 2, 3)  # The stem and three stages; the last one mostly knows ImageNet's objects.
DEPTHS = (0.5, 0.75)  # Of a transformer's blocks, for the same reason


class Moments(Normalised):
    """Maps an image to the square roots of each channel's spatial mean and deviation."""

    def __init__(self, name: str, *, pretrained: bool = False, weights: str | None = None) -> None:
        body = networks.from_timm(name, pretrained, weights, features_only=True, **_taps(name))
        super().__init__(body.mean, body.deviation)
        self.stages = body.network
        self.width: int = 2 * sum(self.stages.feature_info.channels())
        self.eval().requires_grad_(False).place()

    def forward(self, batch: Tensor) -> Tensor:
        """(N, 3, size, size) with values from 0 to 255 -> (N, D)."""
        moments = []
        for maps in self.stages(self.normalise(batch)):
            mean = adaptive_avg_pool2d(maps, 1)
            centred = maps - mean
            moments += [mean, adaptive_avg_pool2d(centred.mul_(centred), 1).sqrt()]
        pooled = torch.cat(moments, dim=1).flatten(1)
        return pooled.sign() * pooled.abs().sqrt()


def _taps(name: str) -> dict[str, Any]:
    """Where the features are taken, as timm's options."""
    if not networks.needs_its_size(name):
        return {"out_indices": STAGES}
    with torch.device("meta"):
        blocks = len(timm.create_model(name).feature_info)  # type: ignore[arg-type]
    taps = sorted({max(round(depth * blocks) - 1, 0) for depth in DEPTHS})
    return {"out_indices": taps, "dynamic_img_size": True, "dynamic_img_pad": True}
