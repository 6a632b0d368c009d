"""Writes an ONNX graph node by node, so that the code reads like the network's own."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from expertbank.bank.trunk.graph import INPUT, Graph

IR_VERSION = 11
OPSETS = {"": 23, "com.microsoft": 1}
"""The second has ONNX Runtime's fused operators."""

Value = str
"""The name of a tensor in the graph."""


class Nodes:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Add a node, and return its output. An input is a value, an array, or "" to omit it."""
        return self.with_outputs(1, operator, *inputs, **attributes)[0]

    def with_outputs(
        self, count: int, operator: str, *inputs: Any, **attributes: Any
    ) -> list[Value]:
        domain, _, kind = operator.rpartition(".")
        names = [each if isinstance(each, Value) else self._constant(each) for each in inputs]
        outputs = [f"{kind}-{len(self._nodes)}-{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def to_graph(self, features: Value) -> Graph:
        """Return the graph that maps one image of any size to its `features`."""
        floats = onnx.TensorProto.FLOAT
        source = helper.make_tensor_value_info(INPUT, floats, [1, 3, "height", "width"])
        result = helper.make_tensor_value_info(features, floats, [1, "features"])
        graph = helper.make_graph(self._nodes, "trunk", [source], [result], self._constants)
        opsets = [helper.make_opsetid(*each) for each in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return Graph(model.SerializeToString())

    def _constant(self, values: Any) -> Value:
        array = np.asarray(values, np.float32 if isinstance(values, float) else None)
        self._constants.append(numpy_helper.from_array(array, f"constant-{len(self._constants)}"))
        return self._constants[-1].name
