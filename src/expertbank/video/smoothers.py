"""From a stored choice to the smoother that acts on it."""

from collections.abc import Callable, Mapping
from functools import partial

from expertbank.bank.experts.expert import Expert
from expertbank.bank.experts.smoother import Steadying
from expertbank.video.adaptify import Adaptify
from expertbank.video.auxiliary import Auxiliary, Head, Network
from expertbank.video.filters import ForwardFilter, MovingAverage
from expertbank.video.frames import Smoother

SHARPNESS = "sharpness"
"""The one parameter that belongs to an auxiliary network, and is fitted instead of searched."""


def auxiliary(choice: Steadying, expert: Expert) -> Auxiliary:
    if choice.network:
        return Network(choice.network, choice.parameters[SHARPNESS])
    assert choice.head is not None
    return Head(choice.head, expert.network)


def factory(choice: Steadying, expert: Expert) -> Callable[[Mapping[str, float]], Smoother]:
    """Makes the choice's smoother with any parameters. They share one auxiliary model."""
    make: Callable[..., Smoother]
    if choice.method == "adaptify":
        make = partial(Adaptify, auxiliary(choice, expert))
    else:
        make = MovingAverage if choice.method == "moving-average" else ForwardFilter
    return lambda parameters: make(**{k: v for k, v in parameters.items() if k != SHARPNESS})


def of(expert: Expert) -> Smoother | None:
    choice = expert.steadying
    return factory(choice, expert)(choice.parameters) if choice else None
