"""Adaptify's auxiliary models. Each learns on a copy of its weights, by SGD with momentum."""

import gc
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import batched
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from expertbank.bank import images
from expertbank.bank.class_balance import even_shares
from expertbank.bank.dismax import ENTROPIC_SCALE
from expertbank.bank.experts.network import ExpertNetwork
from expertbank.bank.experts.smoother import AuxiliaryNetwork
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.video.frames import Frames, Probabilities

HEAD_DECAY = 1e-3
RESIZED_AT_ONCE = 32


class Auxiliary(Protocol):
    """What Adaptify needs of an auxiliary model."""

    def inputs(self, frames: Frames) -> Iterable[Any]:
        """Yield each frame in the form that this model takes."""

    def probabilities(self, frame: Any) -> Probabilities:
        """Return one frame's class probabilities."""

    def learn(self, target: Probabilities, rate: float, momentum: float) -> None:
        """Take one step of equations 1 and 2, downhill, on the frame that was seen last."""

    def reset(self) -> None:
        """Go back to the trained weights, and clear the momentum."""

    def as_trained(self, frames: Frames) -> Probabilities:
        """Return the probabilities (T, C) under the trained weights, whatever was learned since."""


class LinearAuxiliary:
    """A linear model on the trunk's features, standardised and of unit length.

    An update then moves a later frame's logits by the rate times the cosine between the two, so
    the head holds a label for as long as the scene looks alike, and hardly beyond.
    """

    def __init__(self, weights: Tensor, expert: ExpertNetwork) -> None:
        self._trained, self._expert = weights.double().numpy(), expert
        self.reset()

    def inputs(self, frames: Frames) -> Iterator[Probabilities]:
        for chunk in frames.features.split(1024):
            yield from _unit_length(chunk, self._expert).double().numpy()

    def probabilities(self, frame: Probabilities) -> Probabilities:
        self._frame, self._output = frame, _softmax(self._weights @ frame)
        return self._output

    def learn(self, target: Probabilities, rate: float, momentum: float) -> None:
        self._velocity *= momentum
        self._velocity += (self._output - target)[:, None] * self._frame
        self._weights -= rate * self._velocity

    def reset(self) -> None:
        self._weights, self._velocity = self._trained.copy(), np.zeros_like(self._trained)

    def as_trained(self, frames: Frames) -> Probabilities:
        rows = [_softmax(self._trained @ frame) for frame in self.inputs(frames)]
        return np.reshape(rows, frames.main.shape)


def fit_head(training: TrainingSet, expert: ExpertNetwork) -> Tensor:
    """Fit weights (C, D) by logistic regression. Weight decay does the job of a temperature."""
    features, targets = training.features[training.rows], training.targets[training.rows]
    inputs, shares = _unit_length(features, expert), even_shares(targets).float()
    weights = torch.zeros(len(expert.head.prototypes), inputs.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=60, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(inputs @ weights.T, targets, reduction="none") @ shares
        loss = loss + HEAD_DECAY * weights.square().sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    return weights.detach()


def _softmax(logits: Probabilities) -> Probabilities:
    odds: Probabilities = np.exp(logits - logits.max())
    return odds / float(odds.sum())


def _unit_length(features: Tensor, expert: ExpertNetwork) -> Tensor:
    return functional.normalize(expert.standardise(features))


class NetworkAuxiliary:
    """A whole network, as in the paper. BatchNorm keeps the statistics that it was trained with."""

    def __init__(self, trained: AuxiliaryNetwork) -> None:
        self._trained, self._inverse_temperature = trained.backbone, trained.inverse_temperature
        self._network = trained.backbone.build()
        self._parameters = list(self._network.parameters())
        self.reset()

    @cached_property
    def _forward(self) -> Any:
        """The network, as CUDA graphs on a GPU, where one frame's kernels are slow to launch."""
        if images.device().type != "cuda":
            return self._network
        blank = images.resize([np.zeros((1, 1, 3), np.uint8)], self._trained.design.size)
        gc.collect()  # An earlier network's graphs must not be freed during the capture.
        with images.full_precision():
            return torch.cuda.make_graphed_callables(
                self._network, (blank,), allow_unused_input=True
            )

    def inputs(self, frames: Frames) -> Iterator[Tensor]:
        for batch in batched(frames.images, RESIZED_AT_ONCE):
            yield from images.resize(batch, self._trained.design.size).split(1)

    @torch.enable_grad()
    def probabilities(self, frame: Tensor) -> Probabilities:
        self._logits = self._inverse_temperature * self._forward(frame)[0]
        return self._logits.detach().cpu().double().softmax(dim=0).numpy()  # type: ignore[no-any-return]

    @torch.enable_grad()
    def learn(self, target: Probabilities, rate: float, momentum: float) -> None:
        loss = functional.cross_entropy(self._logits, self._logits.new_tensor(target))
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = _laid_out_as(parameter, gradient)
        self._optimizer.param_groups[0].update(lr=rate, momentum=momentum)
        self._optimizer.step()

    def reset(self) -> None:
        self._network.load_state_dict(self._trained.weights)
        self._optimizer = torch.optim.SGD(self._parameters, fused=True)

    def as_trained(self, frames: Frames) -> Probabilities:
        logits = ENTROPIC_SCALE * self._inverse_temperature * self._trained.logits(frames.images)
        return logits.softmax(dim=1).numpy()


def _laid_out_as(parameter: Tensor, gradient: Tensor) -> Tensor:
    """Give a gradient its parameter's memory layout, which a fused optimizer relies on."""
    alike = gradient.stride() == parameter.stride()
    return gradient if alike else torch.empty_like(parameter).copy_(gradient)
