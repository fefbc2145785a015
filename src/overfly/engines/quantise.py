"""Two 8-bit forms of a linear layer. Neither needs calibration, so any checkpoint can use them."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from overfly.core.arrays import Floats

_RUNTIME = "com.microsoft"


class Builder:
    """Appends nodes and constants to a graph. A node that is asked for twice is made once."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._made: dict[Any, str] = {}

    def constant(self, array: np.ndarray, name: str | None = None) -> str:
        """The name of a constant. Those without a name of their own are shared."""
        key = name or (array.dtype, array.shape, array.tobytes())
        if key not in self._made:
            self._made[key] = name or f"constant:{len(self._made)}"
            self._graph.initializer.append(numpy_helper.from_array(array, self._made[key]))
        return self._made[key]

    def node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """The name of a node's output."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        key = (operator, *names, repr(attributes))
        if key not in self._made:
            self._made[key] = f"{operator}:{len(self._made)}"
            self._graph.node.append(
                helper.make_node(operator, names, [self._made[key]], **attributes)
            )
        return self._made[key]


def blockwise_linear(build: Builder, x: str, name: str, weight: Floats) -> str:
    """For few tokens, when memory is the limit: a scale for every 64 weights and 64 inputs."""
    outputs, inputs = weight.shape
    block = math.gcd(inputs, 64)
    levels, scales = _round(weight.reshape(outputs, -1, block))
    return build.node(
        "MatMulNBits",
        x,
        build.constant(levels.view(np.uint8) ^ 128, name),
        build.constant(scales, f"{name}:scales"),
        domain=_RUNTIME,
        K=inputs,
        N=outputs,
        bits=8,
        block_size=block,
        accuracy_level=4,
    )


def rotated_linear(
    build: Builder, x: str, name: str, weight: Floats, bias: str, normalised: bool
) -> str:
    """For (1, many tokens, inputs), when arithmetic is the limit: one integer matrix product.

    A few channels are many times larger than the rest, and would leave those almost no levels.
    Turning inputs and weights by the same Hadamard matrix spreads them out, and keeps the product.
    A few tokens are as extreme, so each has its own scale unless it was just `normalised`.
    """
    inputs = weight.shape[1]
    turn = _hadamard(math.gcd(inputs, 32))
    levels, scales = _round((weight.reshape(-1, len(turn)) @ turn).reshape(weight.shape))
    weights = build.constant(levels.T, name), build.constant(scales, f"{name}:scales")
    x = build.node("MatMul", build.node("Reshape", x, np.array([-1, len(turn)])), turn)
    x = build.node("Reshape", x, np.array([1, -1, inputs]))
    if normalised:
        return build.node("DynamicQuantizeMatMul", x, *weights, "", bias, domain=_RUNTIME)
    levels_in, steps = _round_tokens(build, x)
    one, zero = np.array(1, np.float32), np.array(128, np.uint8)
    product = build.node(
        "MatMulIntegerToFloat", levels_in, weights[0], one, weights[1], zero, domain=_RUNTIME
    )
    product = build.node("Mul", product, steps)
    return build.node("Add", product, bias) if bias else product


def _round_tokens(build: Builder, x: str) -> tuple[str, str]:
    """Bytes around 128, and each token's step."""
    high, low = (build.node(name, x, np.array([-1])) for name in ("ReduceMax", "ReduceMin"))
    peaks = build.node("Max", high, build.node("Neg", low), np.array(1e-12, np.float32))
    steps = build.node("Div", peaks, np.array(127, np.float32))
    flat = build.node("Reshape", steps, np.array([-1]))
    zeros = build.node("Expand", np.array(128, np.uint8), build.node("Shape", flat))
    return build.node("QuantizeLinear", x, flat, zeros, axis=1), steps


def _round(weight: Floats) -> tuple[np.ndarray, Floats]:
    """Signed bytes, and a scale for each run along the last axis."""
    scales = np.maximum(np.abs(weight).max(axis=-1), 1e-12) / np.float32(127)
    return np.rint(weight / scales[..., None]).astype(np.int8), scales


def _hadamard(size: int) -> Floats:
    """An orthogonal matrix whose entries are all of one size."""
    index = np.arange(size)
    signs = np.where(np.bitwise_count(index[:, None] & index) % 2, -1, 1)
    return (signs / math.sqrt(size)).astype(np.float32)
