"""The parts of routing that differ between recipes. This module does not import torch."""

from dataclasses import dataclass

from expertbank.settings import Router


@dataclass(frozen=True)
class RoutingRule:
    default_router: Router = "blend"
    """The router that is used when the default one is asked for."""
    finds_domains: bool = True
    """Whether a task's images decide its domain. Otherwise it joins the one that there is."""
    merges_batches: bool = True
    """Whether tasks that share a class vote together. Otherwise the router chooses among them."""
    has_routing_network: bool = True
    """Whether the noise region reads a routing network. Otherwise it reads the experts' logits."""
    picks_task_first: bool = False
    """Whether a single image goes to the likeliest task, and not to that of its likeliest class."""
    leaves_continuum_above: float = 0.99
    """An image that is this sure of another task than its continuum's is routed by itself."""
