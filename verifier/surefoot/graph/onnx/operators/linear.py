"""Products with constant weights: dense where they are fully connected, and sparse otherwise."""

import math
from dataclasses import replace

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.fusions import movable_factors
from surefoot.graph.onnx.node import Node, Reader
from surefoot.graph.onnx.operators.arithmetic import DIVISION, shifted
from surefoot.graph.onnx.operators.windows import read_windows
from surefoot.graph.onnx.tensor import Tensor, added, converted, gathering, rounded, take


def read_gemm(node: Node) -> Tensor:
    """alpha · A′·B′ + beta · C."""
    alpha, beta = (node.listed_weights(name, [1.0]).reshape(()) for name in ("alpha", "beta"))
    result = _product(node, transposed=(bool(node.attribute("transA", 0)), bool(node.attribute("transB", 0))))
    if alpha != 1:
        result = node.builder.scaled(result, alpha, 1)
    if node.operand(2) is None:
        return result
    return added(result, node.tensor(2) if beta == 1 else node.builder.scaled(node.tensor(2), beta, 1))


def read_mat_mul(node: Node) -> Tensor:
    """A factor before it may be applied after it, so that shares the headroom of those that follow.

    A table, or another node that reads the operand, has the factor rounded in the file's order. So both ways count.
    """
    stretch, count = movable_factors(node)
    return replace(rounded(_product(node), count * (1 + DIVISION)), stretch=stretch)


def _product(node: Node, transposed: tuple[bool, bool] = (False, False)) -> Tensor:
    """The matrix product of the first two operands, of which one is constant, under numpy's rules for shapes."""
    place = int(node.is_constant(0))
    tensor = node.tensor(place)
    weights = node.weights(1 - place)
    sides = (weights, tensor.indices) if place else (tensor.indices, weights)
    left, right = (side.T if flip else side for side, flip in zip(sides, transposed, strict=True))
    if left.ndim > 1 and right.ndim > 1:
        left, right = left[..., :, None, :], right.swapaxes(-1, -2)[..., None, :, :]
    elif right.ndim > 1:
        right = right.swapaxes(-1, -2)
    if left.shape[-1] != right.shape[-1]:
        raise InputError(
            f"its weights take {(left if place else right).shape[-1]} numbers, not a {tensor.shape} tensor."
        )
    shape = np.broadcast_shapes(left.shape, right.shape)[:-1]
    columns, weights = (right, np.asarray(left, float)) if place else (left, np.asarray(right, float))
    if columns.shape[-1] == tensor.size:
        return node.builder.linear(weights.reshape(-1, tensor.size), tensor, shape)
    return node.builder.linear(gathering(columns.astype(np.int64), weights, tensor.size), tensor, shape)


def read_conv(node: Node) -> Tensor:
    tensor, kernels = node.tensor(0), node.weights(1)
    samples, channels, *lengths = tensor.shape
    filters, depth, *kernel = kernels.shape
    groups = node.attribute("group", 1)
    if channels != groups * depth or filters % groups or node.attribute("kernel_shape", kernel) != kernel:
        raise InputError(f"its weights of shape {kernels.shape} do not fit its input of shape {tensor.shape}.")
    windows = read_windows(node, tuple(lengths), tuple(kernel))
    limits.WEIGHTS.check(samples * kernels.size * len(windows.taps))

    # The axes are sample, group, filter in the group, position, and tap over the group's channels.
    taps = windows.over(samples * channels, math.prod(lengths)).reshape(samples, groups, 1, depth, *windows.taps.shape)
    columns = taps.swapaxes(3, 4).reshape(samples, groups, 1, len(windows.taps), -1)
    matrix = gathering(columns, kernels.reshape(groups, filters // groups, 1, -1), tensor.size)
    fully_connected = samples == groups == len(windows.taps) == 1 and kernels[0].size >= tensor.size
    shape = (samples, filters, *windows.shape)
    result = node.builder.linear(matrix.toarray() if fully_connected else matrix, tensor, shape)
    return result if node.operand(2) is None else shifted(result, node.weights(2).reshape(filters, *[1] * len(lengths)))


def linear_model(node: Node, coefficients: Floats, intercepts: Floats) -> Tensor:
    """The scores of a linear model from ai.onnx.ml, which are float32 whatever its input is."""
    tensor = converted(node.numbers(0), np.dtype(np.float32))
    row = take(tensor, tensor.indices.reshape(1, tensor.shape[-1]))
    weights = coefficients.reshape(len(intercepts), row.size)
    return shifted(node.builder.linear(weights, row, (1, len(weights))), intercepts)


def read_linear_regressor(node: Node) -> Tensor:
    node.choice("post_transform", "NONE")
    intercepts = node.listed_weights("intercepts", [0.0] * node.attribute("targets", 1))
    return linear_model(node, node.listed_weights("coefficients"), intercepts)


READERS: dict[str, Reader] = {
    "Gemm": read_gemm,
    "MatMul": read_mat_mul,
    "Conv": read_conv,
    "LinearRegressor": read_linear_regressor,
}
