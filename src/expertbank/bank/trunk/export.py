"""Exports a network from torch to ONNX, without the exporter's noise."""

import contextlib
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import nn

from expertbank.bank.trunk.graph import INPUT, Graph

TRACED_SIZE = 112


def to_graph(network: nn.Module, round_graph: Callable[[Path, Path], None]) -> Graph:
    """Export a network on the CPU, and have `round_graph` write its int8 form to a second file."""
    axes = {0: "count", 2: "height", 3: "width"}
    with tempfile.TemporaryDirectory() as folder, _quietly():
        exact, rounded = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, TRACED_SIZE, TRACED_SIZE),),
            exact,
            input_names=[INPUT],
            dynamic_axes={INPUT: axes},
            dynamo=False,  # This exporter is 30 times as fast, but deprecated: see torch's bound.
        )
        round_graph(exact, rounded)
        return Graph(rounded.read_bytes())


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
