"""Elementwise sums, and products with constants. They fold into the expression that they act on."""

from functools import reduce

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.node import Node, Reader
from surefoot.graph.onnx.tensor import Shape, Tensor, added, constant, converted, negated

DIVISION = 2
"""Roundings in a division, which a runtime may do as a reciprocal and a product."""


def shifted(tensor: Tensor, shift: Floats) -> Tensor:
    return added(tensor, constant(shift))


def check_kept(node: Node, neutral: float) -> None:
    """onnxruntime drops a step whose constant is neutral in float32, in a float64 graph too. A bias may drift there."""
    for each in node.operands:
        if not isinstance(each, np.ndarray) or each.size != 1 or each == neutral:
            continue
        if (each / 4 if node.context.drifts and not neutral else each).astype(np.float32) == neutral:
            raise InputError(f"onnxruntime takes its constant {each.item()!r} for {neutral}. Export it without that.")


def read_sum(node: Node) -> Tensor:
    check_kept(node, 0)
    return reduce(added, map(node.tensor, range(len(node.operands))))


def read_sub(node: Node) -> Tensor:
    check_kept(node, 0)
    return added(node.tensor(0), negated(node.tensor(1)))


def read_mul(node: Node) -> Tensor:
    check_kept(node, 1)
    first, second = node.tensor(0), node.tensor(1)
    tensor, factors = (second, node.weights(0)) if node.is_constant(0) else (first, node.weights(1))
    return node.builder.scaled(tensor, factors, DIVISION if node.may_divide else 1)


def read_div(node: Node) -> Tensor:
    check_kept(node, 1)
    tensor, divisors = node.tensor(0), node.weights(1)
    if np.any(np.abs(divisors) < np.finfo(tensor.dtype).tiny):
        raise InputError("it divides by zero. If a feature never varies, give it a scale of 1.")
    return node.builder.scaled(tensor, 1 / divisors, DIVISION)


def read_batch_normalization(node: Node) -> Tensor:
    """(x − mean) · scale / √(variance + ε) + shift. The factor takes a sum, a root, a division and two products."""
    node.ignore("momentum")
    node.choice("training_mode", 0)
    if any(node.proto.output[1:]):
        raise InputError("it is in training mode. Export the model in evaluation mode.")
    tensor = node.tensor(0)
    by_channel = node.choice("spatial", 1, 0)
    shape = (-1,) + (1,) * (len(tensor.shape) - 2) if by_channel else tensor.shape[1:]
    scale, shift, mean, variance = (node.weights(place).reshape(shape) for place in range(1, 5))
    epsilon = node.listed_weights("epsilon", [float(np.float32(1e-5))]).item()
    if epsilon < 0 or variance.min() < 0 or variance.min() + epsilon < np.finfo(tensor.dtype).tiny:
        raise InputError("its variance is not positive. Train or export the model again.")
    if variance.max() + epsilon > np.finfo(np.float32).max:
        raise InputError("its variance overflows. Train or export the model again.")
    scaled = node.builder.scaled(shifted(tensor, -mean), scale / np.sqrt(variance + epsilon), 4 + DIVISION)
    return shifted(scaled, shift)


def scaling(node: Node, shape: Shape) -> tuple[Floats, Floats]:
    return _by_feature(node, "offset", shape, [0.0]), _by_feature(node, "scale", shape, [1.0])


def imputing(node: Node, shape: Shape) -> tuple[float, Floats]:
    """What an Imputer replaces, and with what."""
    if node.attribute("imputed_value_int64s"):
        return node.attribute("replaced_value_int64", 0), _by_feature(node, "imputed_value_int64s", shape, [])
    return node.attribute("replaced_value_float", 0.0), _by_feature(node, "imputed_value_floats", shape, [])


def _by_feature(node: Node, name: str, shape: Shape, default: list[float]) -> Floats:
    numbers = node.listed_weights(name, default)
    if numbers.size != 1 and (len(shape) > 2 or numbers.shape != shape[-1:]):
        raise InputError(f"{name} must be one number, or one for each feature of an input with one or two axes.")
    return numbers


def read_scaler(node: Node) -> Tensor:
    """(x − offset) · scale, in float32."""
    tensor = converted(node.numbers(0), np.dtype(np.float32))
    offset, scale = scaling(node, tensor.shape)
    return node.builder.scaled(shifted(tensor, -offset), scale, 1)


def read_imputer(node: Node) -> Tensor:
    """Of NaN, so it changes no number. For a missing value, the network is given what the imputer would give."""
    imputing(node, node.tensor(0).shape)
    return node.tensor(0)


READERS: dict[str, Reader] = {
    "Add": read_sum,
    "Sum": read_sum,
    "Mean": lambda node: node.builder.scaled(read_sum(node), np.array(1 / len(node.operands)), DIVISION),
    "Sub": read_sub,
    "Neg": lambda node: negated(node.tensor(0)),
    "Mul": read_mul,
    "Div": read_div,
    "BatchNormalization": read_batch_normalization,
    "Scaler": read_scaler,
    "Imputer": read_imputer,
}
