"""A whole network, from pixels to one task's logits, as the fine-tuned recipes train it."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from expertbank.bank import dismax, images, networks
from expertbank.bank.finetuning.job import Design
from expertbank.bank.images import Normalised
from expertbank.pixels import Pixels


class Classifier(Normalised):
    """Maps (N, 3, size, size) images, with values from 0 to 255, to (N, C) logits."""

    def __init__(self, design: Design, body: networks.Body) -> None:
        super().__init__(body.mean, body.deviation)
        self.design = design
        self.body = body.network.eval()
        with torch.no_grad():
            width = self.body(torch.zeros(1, 3, design.size, design.size)).shape[1]
        head = dismax.DisMaxHead if design.head == "dismax" else nn.Linear
        self.head = head(width, design.classes)
        self.eval().move_to_device()

    @property
    def entropic_scale(self) -> float:
        """The factor on the logits in training."""
        return dismax.ENTROPIC_SCALE if self.design.head == "dismax" else 1.0

    @classmethod
    def pretrained(cls, design: Design, weights: str | None, seed: int) -> Self:
        """Put a new head on a body whose weights come from its hub, or from the file `weights`."""
        with (
            networks.explain_errors(design.name, weights, "backbone"),
            torch.random.fork_rng(devices=[]),
        ):
            torch.default_generator.manual_seed(seed)
            return cls(
                design, networks.body(design.name, design.size, pretrained=True, weights=weights)
            )

    @classmethod
    def untrained(cls, design: Design) -> Self:
        return cls(design, networks.body(design.name, design.size, pretrained=False))

    def forward(self, batch: Tensor) -> Tensor:
        features = self.body(self.normalise(batch))
        # Under mixed precision, 1 - cos would lose most of its digits.
        with torch.autocast(features.device.type, enabled=False):
            logits: Tensor = self.head(features.float())
        return logits

    def logits(self, pixels: Sequence[Pixels]) -> Tensor:
        return images.run(
            self, pixels, self.design.size, torch.empty(len(pixels), self.design.classes)
        )
