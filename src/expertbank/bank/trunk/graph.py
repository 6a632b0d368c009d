"""Runs a trunk in 8-bit integers, under ONNX Runtime."""

import threading
from collections.abc import Iterable
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from expertbank.bank import images
from expertbank.parallel import map_ahead
from expertbank.pixels import Pixels

INPUT = "images"
BATCH_PIXELS = 4 * 112**2  # A core's cache holds no more.


class Graph:
    """An ONNX model that maps (N, 3, size, size) images to (N, D) features."""

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._sessions: dict[int, Any] = {}
        self._callers: set[int] = set()

    @property
    def width(self) -> int:
        return int(self._run([np.zeros((1, 1, 1), np.uint8)], 32, self._session(1)).shape[1])

    def run(self, pixels: Iterable[Pixels], size: int, into: Tensor) -> Tensor:
        """Fill `into` with one row for each image. Each core works on batches of its own."""
        done, rows, cores = 0, into.numpy(), torch.get_num_threads()  # This follows a pod's limit.
        if len(rows) == 1:
            rows[:] = self._run_single(list(pixels), size, cores)
            return into
        session = self._session(1)
        takes_one = session.get_inputs()[0].shape[0] == 1
        some = batched(pixels, 1 if takes_one else max(1, BATCH_PIXELS // size**2))
        work = partial(self._run, size=size, session=session)
        for output in map_ahead(work, some, workers=cores):
            rows[done : done + len(output)] = output
            done += len(output)
        return into

    def _run_single(self, image: list[Pixels], size: int, cores: int) -> NDArray[np.float32]:
        """Give one image all cores, as in a stream, unless other single images are under way."""
        self._callers.add(caller := threading.get_ident())
        try:
            return self._run(image, size, self._session(cores if len(self._callers) == 1 else 1))
        finally:
            self._callers.remove(caller)

    def _run(self, batch: list[Pixels], size: int, session: Any) -> NDArray[np.float32]:
        resized = images.resize(batch, size, "cpu").numpy()
        return np.asarray(session.run(None, {INPUT: np.ascontiguousarray(resized)})[0])

    def _session(self, threads: int) -> Any:
        if threads not in self._sessions:
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            options.add_session_config_entry("session.force_spinning_stop", "1")
            if may_saturate():
                options.add_session_config_entry("session.x64quantprecision", "1")
            providers = ["CPUExecutionProvider"]
            self._sessions[threads] = onnxruntime.InferenceSession(self.model, options, providers)
        return self._sessions[threads]


def may_saturate() -> bool:
    """Tell whether this CPU needs slower kernels: without VNNI, x86's sums can overflow 16 bits."""
    features = torch.cpu.get_capabilities()
    return features["architecture"] == "x86_64" and not (
        features["avx512_vnni"] or features["avx_vnni"]
    )
