"""The parts of routing that differ between recipes. This module does not import torch."""

from dataclasses import dataclass

from expertbank.settings import Router


@dataclass(frozen=True)
class RoutingRule:
    default_router: Router = "blend"
    """The router that is used when the default one is asked for."""
    leaves_continuum_above: float = 0.99
    """An image that is this sure of another task than its continuum's is routed by itself."""
