"""Piecewise linear functions of one or two numbers, each written with one ReLU for each kink."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.layers import MAX_FOLDED_SCALE, Floats
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.node import Node, Reader
from surefoot.graph.onnx.tensor import Tensor, broadcast, constant, exact_sum, negated, rounded, times


def maximum(builder: Builder, first: Tensor, second: Tensor) -> Tensor:
    """max(a, b) = a + relu(b − a). A constant is b, so that one far from the data does not swamp the sum."""
    if not second.terms and not second.bias.any():
        return builder.relu(broadcast(first, np.broadcast_shapes(first.shape, second.shape)))
    first, second = builder.exact(first), builder.exact(second)
    return exact_sum(first, builder.relu(exact_sum(negated(first), second)))


def minimum(builder: Builder, first: Tensor, second: Tensor) -> Tensor:
    first, second = builder.exact(first), builder.exact(second)
    return negated(maximum(builder, negated(first), negated(second)))


def leaky(builder: Builder, tensor: Tensor, slopes: Floats) -> Tensor:
    """α·x + (1 − α)·relu(x), over the reals."""
    if np.abs(slopes).max() > MAX_FOLDED_SCALE:
        raise InputError(f"slopes beyond ±{MAX_FOLDED_SCALE:,.0f} are not supported.")
    tensor = builder.exact(tensor)
    return exact_sum(times(tensor, slopes), times(builder.relu(tensor), 1 - slopes))


def read_leaky_relu(node: Node) -> Tensor:
    slope = node.listed_weights("alpha", [float(np.float32(0.01))]).reshape(())
    return rounded(leaky(node.builder, node.tensor(0), slope), 1)


def read_clip(node: Node) -> Tensor:
    """min(max(x, lowest), highest). A limit at the end of the floating-point range is no limit."""
    tensor = node.tensor(0)
    lowest, highest = (
        float(node.attribute(name, default) if node.operand(place) is None else node.constant(place).item())
        for place, name, default in ((1, "min", -np.inf), (2, "max", np.inf))
    )
    if not (lowest < np.inf and highest > -np.inf):
        raise InputError("its limits are NaN or infinite on the wrong side. Export the model again.")
    if lowest > np.finfo(tensor.dtype).min:
        tensor = maximum(node.builder, tensor, constant(np.array(lowest)))
    if highest < np.finfo(tensor.dtype).max:
        tensor = minimum(node.builder, tensor, constant(np.array(highest)))
    return tensor


def _extreme(pick: Callable[[Builder, Tensor, Tensor], Tensor], node: Node) -> Tensor:
    constants_last = sorted(range(len(node.operands)), key=node.is_constant)
    return reduce(partial(pick, node.builder), map(node.tensor, constants_last))


READERS: dict[str, Reader] = {
    "Relu": lambda node: node.builder.relu(node.tensor(0)),
    "LeakyRelu": read_leaky_relu,
    "PRelu": lambda node: rounded(leaky(node.builder, node.tensor(0), node.weights(1)), 1),
    "Abs": lambda node: leaky(node.builder, node.tensor(0), np.array(-1.0)),
    "Clip": read_clip,
    "Max": partial(_extreme, maximum),
    "Min": partial(_extreme, minimum),
}
