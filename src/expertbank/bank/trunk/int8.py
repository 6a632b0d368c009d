"""A network in 8-bit integers, under ONNX Runtime. No other module knows that runtime."""

import contextlib
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from expertbank.bank import images
from expertbank.parallel import batches, map_ahead
from expertbank.pixels import Pixels

INPUT = "images"
BATCH_PIXELS = 4 * 112**2  # A core's cache holds no more.
PROBES, PROBE_SIZE, PROBE_CONTRAST = 32, 112, 50


class Graph:
    """An ONNX model. Integer sums are exact, so it gives the same features on every kind of CPU."""

    def __init__(self, model: bytes) -> None:
        self.model = model

    @property
    def width(self) -> int:
        return int(self._run([np.zeros((1, 1, 1), np.uint8)], 32).shape[1])

    def run(self, pixels: Iterable[Pixels], size: int, into: Tensor) -> Tensor:
        """Fill `into` with one row for each image. Each core works on batches of its own."""
        done, rows = 0, into.numpy()
        _ = self._session  # It is made once here, and not by each worker.
        workers = ThreadPoolExecutor(torch.get_num_threads())  # This follows a pod's CPU limit.
        some = batches(pixels, max(1, BATCH_PIXELS // size**2))
        for output in map_ahead(partial(self._run, size=size), some, workers):
            rows[done : done + len(output)] = output
            done += len(output)
        return into

    def _run(self, batch: list[Pixels], size: int) -> NDArray[np.float32]:
        resized = images.resize(batch, size, "cpu").numpy()
        return np.asarray(self._session.run(None, {INPUT: np.ascontiguousarray(resized)})[0])

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        if may_saturate():
            options.add_session_config_entry("session.x64quantprecision", "1")
        return onnxruntime.InferenceSession(self.model, options, ["CPUExecutionProvider"])


def may_saturate() -> bool:
    """Tell whether this CPU needs slower kernels: without VNNI, x86's sums can overflow 16 bits."""
    features = torch.cpu.get_capabilities()
    return features["architecture"] == "x86_64" and not (
        features["avx512_vnni"] or features["avx_vnni"]
    )


def export(network: nn.Module) -> Graph:
    """Quantise a network. Its first convolution stays in floats, so images are never rounded."""
    import onnx
    from onnxruntime import quantization

    class Probes(quantization.CalibrationDataReader):  # type: ignore[misc]
        remaining = iter(np.split(_probes(), 4))

        def get_next(self) -> dict[str, Any] | None:
            return next(({INPUT: batch} for batch in self.remaining), None)

    with tempfile.TemporaryDirectory() as folder, _quietly():
        exact, rounded = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(
            network,
            (images.resize([np.zeros((1, 1, 1), np.uint8)], PROBE_SIZE),),
            exact,
            input_names=[INPUT],
            dynamic_axes={INPUT: {0: "count", 2: "height", 3: "width"}},
            dynamo=False,  # This exporter is 30 times as fast, but deprecated: see torch's bound.
        )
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
        return Graph(rounded.read_bytes())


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
