"""The trunk as a bank holds it: its weights and, at int8 precision, its exported graph.

Importing timm takes longer than labelling a thousand images in int8, so it is done only on demand.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor

from expertbank.bank import images
from expertbank.bank.trunk import int8
from expertbank.errors import UsageError
from expertbank.pixels import Pixels
from expertbank.settings import Precision

if TYPE_CHECKING:
    from expertbank.bank.trunk.moments import Moments


@dataclass(frozen=True, eq=False)
class Trunk:
    """Turns images into features. It is fixed by a bank's first task, and never trained."""

    name: str
    weights: Mapping[str, Tensor]
    graph: int8.Graph | None = None
    """The int8 export. If there is one, it computes all features, and the weights are not run."""

    @classmethod
    def pretrained(
        cls, name: str, weights: str | None = None, precision: Precision = "float32"
    ) -> Self:
        """Take timm's weights for `name`, from the model hub or from the file `weights`."""
        from expertbank.bank import networks
        from expertbank.bank.trunk.moments import Moments

        if not networks.is_timm(name):
            raise UsageError(f"trunk.name {name!r} is not a model that timm knows.", anonymous=True)
        if precision == "int8" and networks.has_fixed_input_size(name):
            raise UsageError(
                f"trunk.precision int8 is for convolutional networks, unlike {name}.",
                anonymous=True,
            )
        with networks.explain_errors(name, weights, "trunk"):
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
        is_alike = (self.name, self.precision) == (other.name, other.precision)
        return is_alike and self.has_weights_of(other)

    def has_weights_of(self, other: Self) -> bool:
        return all(torch.equal(value, other.weights[key]) for key, value in self.weights.items())

    def embed(self, pixels: Iterable[Pixels], count: int, size: int) -> Tensor:
        """Return features (count, D) of images of any shape, each resized to a `size` square."""
        features = torch.empty(count, self.width)
        if self.graph:
            return self.graph.run(pixels, size, features)
        return images.run(self._network, pixels, size, features)

    @cached_property
    def _network(self) -> "Moments":
        from expertbank.bank.trunk.moments import Moments

        network = Moments(self.name)
        network.load_state_dict(self.weights)
        return network
