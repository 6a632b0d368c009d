"""Builds a working smoother from the description that an expert stores."""

from collections.abc import Callable
from functools import partial

from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.smoother import AuxiliaryNetwork, SmootherSpec
from expertbank.video.adaptify import Adaptify, SoftAdaptify
from expertbank.video.auxiliary import Auxiliary, LinearAuxiliary, NetworkAuxiliary
from expertbank.video.filters import ForwardFilter, MovingAverage
from expertbank.video.frames import Smoother


def build(spec: SmootherSpec, expert: Expert) -> Smoother:
    return factory(spec, build_auxiliary(spec, expert))(**spec.parameters)


def build_auxiliary(spec: SmootherSpec, expert: Expert) -> Auxiliary | None:
    """Return Adaptify's auxiliary model, or None if the smoother is a filter."""
    if isinstance(spec.auxiliary, AuxiliaryNetwork):
        return NetworkAuxiliary(spec.auxiliary)
    return None if spec.auxiliary is None else LinearAuxiliary(spec.auxiliary, expert.network)


def factory(spec: SmootherSpec, auxiliary: Auxiliary | None) -> Callable[..., Smoother]:
    """Return a function that makes this kind of smoother from any parameters."""
    if auxiliary:
        return partial(SoftAdaptify if spec.kind == "soft-adaptify" else Adaptify, auxiliary)
    return MovingAverage if spec.kind == "moving-average" else ForwardFilter
