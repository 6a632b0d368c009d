"""Exports a convolutional network in 8-bit integers, with a fixed range for each layer."""

import contextlib
import copy
import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from expertbank.bank.trunk.graph import INPUT, Graph

PROBES, PROBE_SIZE, PROBE_CONTRAST = 32, 112, 50


def quantise(network: nn.Module) -> Graph:
    """Quantise a network. Its first convolution stays in floats, so images are never rounded."""
    with tempfile.TemporaryDirectory() as folder, _quietly():
        exact, rounded = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(
            copy.deepcopy(network).cpu(),
            (torch.zeros(1, 3, PROBE_SIZE, PROBE_SIZE),),
            exact,
            input_names=[INPUT],
            dynamic_axes={INPUT: {0: "count", 2: "height", 3: "width"}},
            dynamo=False,  # This exporter is 30 times as fast, but deprecated: see torch's bound.
        )
        _round_graph(exact, rounded)
        return Graph(rounded.read_bytes())


def _round_graph(exact: Path, rounded: Path) -> None:
    import onnx
    from onnxruntime import quantization

    class Probes(quantization.CalibrationDataReader):  # type: ignore[misc]
        remaining = iter(np.split(_probes(), 4))

        def get_next(self) -> dict[str, Any] | None:
            return next(({INPUT: batch} for batch in self.remaining), None)

    model = onnx.load(exact)
    nodes, tensors = list(model.graph.node), {t.name: t for t in model.graph.initializer}
    stem, *others = (index for index, node in enumerate(nodes) if node.op_type == "Conv")
    for weights in (tensors[nodes[index].input[1]] for index in others):
        levelled = round_weights(onnx.numpy_helper.to_array(weights))
        weights.CopyFrom(onnx.numpy_helper.from_array(levelled, weights.name))
    onnx.save(model, exact)
    quantization.quantize_static(
        exact,
        rounded,
        Probes(),
        op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
        nodes_to_exclude=[node.name for node in nodes[stem : stem + 2]],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def round_weights(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Round a convolution's weights to each filter's 255 levels, where ONNX Runtime leaves them.

    Neighbouring activations are alike, so a kernel's rounding errors should cancel, and the weights
    that are nearest to half-way round the other way until they do. That halves the features' error.
    """
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127 + np.finfo(np.float32).tiny
    kernel = weights[0, 0].size if weights[0, 0].size > 1 else weights[0].size
    exact = (weights / step).reshape(-1, kernel)
    errors = exact.round() - exact
    excess = errors.sum(axis=1, keepdims=True).round()
    ranks = (-errors * np.sign(excess)).argsort(axis=1, kind="stable").argsort(axis=1)
    levels = exact.round() - np.sign(excess) * (ranks < np.abs(excess))
    return np.asarray(levels.reshape(weights.shape) * step, dtype=np.float32)


def _probes() -> NDArray[np.float32]:
    """Return images of coloured noise, fine and coarse, which set the range of each layer.

    A task's own images would tie the trunk to that task, and leave a trace of them in it.
    """
    random, shape = np.random.default_rng(0), (3, PROBE_SIZE, PROBE_SIZE)
    axes = np.fft.fftfreq(PROBE_SIZE)[:, None], np.fft.rfftfreq(PROBE_SIZE)
    frequency = np.hypot(*axes) + 1 / PROBE_SIZE
    probes = []
    for _ in range(PROBES):
        spectrum = np.fft.rfft2(random.normal(size=shape)) / frequency ** random.uniform(0.8, 2)
        noise = np.fft.irfft2(spectrum)
        noise = noise.mean(axis=0) + random.uniform(0, 0.6) * noise
        noise = (noise - noise.mean()) / noise.std() * random.uniform(0.3, 1) * PROBE_CONTRAST
        probes.append(noise + random.uniform(30, 225) + random.normal(0, 20, (3, 1, 1)))
    return np.asarray(np.clip(probes, 0, 255), dtype=np.float32)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter and the quantiser, whose advice is for programmers and not for users."""
    root, silent = logging.getLogger(), logging.NullHandler()
    level = root.level
    root.setLevel(logging.ERROR)
    root.addHandler(silent)  # Without any handler, `logging.warning` would install one for good.
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        root.removeHandler(silent)
        root.setLevel(level)
