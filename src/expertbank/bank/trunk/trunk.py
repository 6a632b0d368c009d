"""The frozen, pretrained network whose features all experts share.

timm takes longer to import than an int8 trunk takes to label a thousand images, so it waits.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor

from expertbank.bank import images
from expertbank.bank.images import Pixels
from expertbank.bank.trunk import int8
from expertbank.errors import UsageError
from expertbank.settings import Precision

if TYPE_CHECKING:
    from expertbank.bank.trunk.moments import Moments


@dataclass(frozen=True, eq=False)
class Trunk:
    name: str
    weights: Mapping[str, Tensor]
    graph: int8.Graph | None = None
    """If there is one, it alone makes the features."""

    @classmethod
    def pretrained(
        cls, name: str, weights: str | None = None, precision: Precision = "float32"
    ) -> Self:
        """Take timm's weights for `name`, from the model hub or from the file `weights`."""
        from expertbank.bank import networks
        from expertbank.bank.trunk.moments import Moments

        if not networks.is_timm(name):
            raise UsageError(f"trunk.name {name!r} is not a model that timm knows.")
        if precision == "int8" and networks.needs_its_size(name):
            raise UsageError(f"trunk.precision int8 is for convolutional networks, unlike {name}.")
        with networks.explained(name, weights, "trunk"):
            network = Moments(name, pretrained=True, weights=weights)
            graph = int8.export(network) if precision == "int8" else None
        return cls(name, {key: value.cpu() for key, value in network.state_dict().items()}, graph)

    @property
    def precision(self) -> Precision:
        return "int8" if self.graph else "float32"

    @cached_property
    def width(self) -> int:
        return (self.graph or self._network).width

    def equals(self, other: Self) -> bool:
        if (self.name, self.precision) != (other.name, other.precision):
            return False
        return all(torch.equal(value, other.weights[key]) for key, value in self.weights.items())

    def embed(self, seen: Iterable[Pixels], count: int, size: int) -> Tensor:
        """Features (count, D) of images of any shape, each resized to `size` pixels square."""
        features = torch.empty(count, self.width)
        if self.graph:
            return self.graph.run(seen, size, features)
        return images.run(self._network, seen, size, features)

    @cached_property
    def _network(self) -> "Moments":
        from expertbank.bank.trunk.moments import Moments

        network = Moments(self.name)
        network.load_state_dict(self.weights)
        return network
