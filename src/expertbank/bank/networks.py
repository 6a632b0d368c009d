"""Networks by name, from timm or torchvision, with weights from a hub or from a file."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torchvision
from safetensors import SafetensorError
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from expertbank.errors import OutageError, UsageError
from expertbank.settings import SCAN_TRUNK

TORCHVISION = "torchvision/"
LOADING_ERRORS = (
    RuntimeError, ValueError, TypeError, IndexError, AssertionError, EOFError, SafetensorError,
    pickle.UnpicklingError,
)  # fmt: skip


class Body(NamedTuple):
    """A network without its classifier, and the normalisation that its weights expect."""

    network: Any
    mean: Sequence[float]
    deviation: Sequence[float]


def body(name: str, size: int, *, pretrained: bool, weights: str | None = None) -> Body:
    """Build a network. A name that both libraries know is timm's, unless it has `torchvision/`."""
    if is_timm(name):
        sized = {"img_size": size} if has_fixed_input_size(name) else {}
        return from_timm(name, pretrained, weights, num_classes=0, **sized)
    return _from_torchvision(name.removeprefix(TORCHVISION), pretrained, weights)


def is_timm(name: str) -> bool:
    return ":" not in name and timm.is_model(name)  # With a colon, timm would fetch any repository.


def require_known(name: str) -> None:
    classifiers = torchvision.models.list_models(torchvision.models)
    if not is_timm(name) and name.removeprefix(TORCHVISION) not in classifiers:
        raise UsageError(f"{name!r} is not a model that timm or torchvision knows.", anonymous=True)


def has_fixed_input_size(name: str) -> bool:
    """Tell whether the network is built for one input size, as a vision transformer is."""
    return bool(getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False))


def holds_transformer(weights: str) -> bool:
    """Tell whether a trunk's weights file is a vision transformer's."""
    with explain_errors(SCAN_TRUNK, weights, "trunk"):
        return any("cls_token" in key for key in timm.models.load_state_dict(weights))


def from_timm(name: str, pretrained: bool, weights: str | None, **options: Any) -> Body:
    """Build one of timm's networks, and refuse a weights file that lacks any of its weights."""
    overlay = {"file": weights} if weights else None
    make = partial(timm.create_model, name, pretrained, pretrained_cfg_overlay=overlay, **options)
    network: Any = make()
    # timm keeps random values for weights that a file lacks. They differ in a second copy.
    for key, values in make().named_parameters() if weights else ():
        if not values.equal(network.get_parameter(key)):
            raise ValueError(f"its weights file lacks {key}")
    return Body(network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])


@contextmanager
def explain_errors(name: str, weights: str | None, section: str) -> Iterator[None]:
    """Turn the failures of building a pretrained network into messages."""
    require_known(name)
    if weights and not Path(weights).is_file():
        raise UsageError(f"{section}.weights {weights!r} is not a file.", anonymous=True)
    try:
        yield
    except OSError as error:
        hub = "huggingface.co" if is_timm(name) else "download.pytorch.org"
        raise OutageError(
            f"The weights of {name} could not be downloaded from {hub}. Check the connection, or "
            f"name a local copy as {section}.weights, in a file for --settings.",
            anonymous=True,
        ) from error
    except LOADING_ERRORS as error:
        reason = " ".join(str(error).split())[:300]
        raise UsageError(
            f"{name} cannot be used as a {section}: {reason}", anonymous=True
        ) from error


def _from_torchvision(name: str, pretrained: bool, weights: str | None) -> Body:
    published = "DEFAULT" if pretrained and not weights else None
    network = torchvision.models.get_model(name, weights=published)
    if hasattr(network, "aux_logits"):  # GoogLeNet and Inception would return several outputs.
        network.aux_logits = network.transform_input = False
        network.aux1 = network.aux2 = network.AuxLogits = None
    linear = [path for path, module in network.named_modules() if isinstance(module, nn.Linear)]
    if linear:
        network.set_submodule(linear[-1], nn.Identity())
    if weights:
        state = timm.models.load_state_dict(weights, weights_only=True)
        if missing := network.load_state_dict(state, strict=False).missing_keys:
            raise ValueError(f"its weights file lacks {missing[0]}")
    return Body(network, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
