"""Writes `Tokens` as an ONNX graph whose linear layers multiply 8-bit integers.

Each layer takes its range from the image that it is given, so the graph takes one image at a time,
and an image's features never depend on its neighbours. The patches, the norms and attention stay in
floats. The graph is written out here because torch's export of it runs and loads more slowly.
"""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from expertbank.bank.trunk.graph import INPUT, Graph
from expertbank.bank.trunk.nodes import Nodes, Value
from expertbank.bank.trunk.tokens import BLOCKS, Tokens

INTEGER_PRODUCT = "com.microsoft.MatMulIntegerToFloat"


class _Levels(NamedTuple):
    """How a token's values are spread over the 256 levels of a byte."""

    zero: int
    """The level that stands for 0."""
    least_top: float
    """The highest level stands for the token's largest value, or for this if that is smaller."""


SIGNED = _Levels(zero=128, least_top=1e-6)
AFTER_GELU = _Levels(zero=64, least_top=0.51)  # GELU goes down to -0.17, a third of this top.


def quantise(original: Tokens) -> Graph:
    """Follow `Tokens.forward`, step for step."""
    network, node = copy.deepcopy(original).cpu(), Nodes()
    tokens, features = _embed(node, network), []
    for depth, block in enumerate(network.blocks, start=1):
        tokens = node("Add", tokens, _attention(node, _norm(node, tokens, block.norm1), block.attn))
        tokens = node("Add", tokens, _perceptron(node, _norm(node, tokens, block.norm2), block.mlp))
        if depth in BLOCKS:
            normed = _norm(node, tokens, network.norm)
            patches = node("Slice", normed, [1], [2**31], [1])
            features.append(node("ReduceMean", patches, [1], keepdims=0))
    return node.to_graph(node("Concat", *features, node("Gather", normed, 0, axis=1), axis=1))


def _embed(node: Nodes, network: Tokens) -> Value:
    layer, side = network.patches, network.patches.stride[0]
    image = node("Div", node("Sub", INPUT, network.mean), network.deviation)
    margins = [0, 0, side - 1, side - 1]
    maps = node("Conv", image, layer.weight, layer.bias, strides=[side, side], pads=margins)
    positions = node("Resize", network.patch_positions, "", "", node("Shape", maps), mode="cubic")
    rows = node("Reshape", node("Add", maps, positions), [0, 0, -1])
    return node("Concat", network.first_token, node("Transpose", rows, perm=[0, 2, 1]), axis=1)


def _attention(node: Nodes, tokens: Value, layer: Any) -> Value:
    parts = zip(layer.qkv.weight.chunk(3), layer.qkv.bias.chunk(3), strict=True)
    heads = {"q_num_heads": layer.num_heads, "kv_num_heads": layer.num_heads}
    mixed = node("Attention", *_linear(node, tokens, *parts), **heads)
    return _linear_by_token(node, mixed, node("Abs", mixed), layer.proj, SIGNED)


def _perceptron(node: Nodes, tokens: Value, layer: Any) -> Value:
    hidden = node("Gelu", *_linear(node, tokens, (layer.fc1.weight, layer.fc1.bias)))
    return _linear_by_token(node, hidden, hidden, layer.fc2, AFTER_GELU)


def _norm(node: Nodes, tokens: Value, layer: nn.LayerNorm) -> Value:
    return node("LayerNormalization", tokens, layer.weight, layer.bias, epsilon=layer.eps)


def _linear(node: Nodes, tokens: Value, *layers: tuple[Tensor, Tensor]) -> list[Value]:
    """Round all tokens at one scale, and apply each of some weights and biases to them."""
    levels, step, zero = node.with_outputs(3, "DynamicQuantizeLinear", tokens)
    outputs = []
    for weights, bias in layers:
        rounded, steps, zeros = _rounded(weights)
        outputs.append(node(INTEGER_PRODUCT, levels, rounded, step, steps, zero, zeros, bias))
    return outputs


def _linear_by_token(
    node: Nodes, tokens: Value, sizes: Value, layer: nn.Linear, spread: _Levels
) -> Value:
    """Round each token at a scale of its own, so that large tokens leave levels for the others."""
    tops = node("Max", node("ReduceMax", sizes, [-1]), spread.least_top)
    steps, zero = node("Mul", tops, 1 / (255 - spread.zero)), np.uint8(spread.zero)
    flat = node("Reshape", steps, [-1])
    levels = node("QuantizeLinear", tokens, flat, node("Expand", zero, node("Shape", flat)), axis=1)
    weights, weight_steps, weight_zeros = _rounded(layer.weight)
    product = node(INTEGER_PRODUCT, levels, weights, 1.0, weight_steps, zero, weight_zeros)
    return node("Add", node("Mul", product, steps), layer.bias)


def _rounded(weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return weights (outputs, inputs) as levels (inputs, outputs), with each output's step and 0.

    The level for 0 is always 0. It is given because a CPU without VNNI shifts all levels.
    """
    steps = weights.abs().amax(dim=1).clamp(min=1e-12) / 127
    return (weights.T / steps).round().to(torch.int8), steps, torch.zeros(len(steps)).char()
