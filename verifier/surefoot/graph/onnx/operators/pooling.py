"""Sums, means and maxima over groups of elements. Each group's indices lie along the last axis of an array."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from surefoot.errors import InputError
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.node import Node, Reader
from surefoot.graph.onnx.operators.arithmetic import DIVISION
from surefoot.graph.onnx.operators.windows import Windows, read_windows
from surefoot.graph.onnx.tensor import NOTHING, Indices, Tensor, gathering, negated


def total(builder: Builder, tensor: Tensor, groups: Indices) -> Tensor:
    return builder.linear(gathering(groups, 1.0, tensor.size), tensor, groups.shape[:-1])


def mean(builder: Builder, tensor: Tensor, groups: Indices) -> Tensor:
    return builder.scaled(total(builder, tensor, groups), np.array(1 / groups.shape[-1]), DIVISION)


def smallest(builder: Builder, tensor: Tensor, groups: Indices) -> Tensor:
    return negated(builder.largest(negated(tensor), groups))


def read_max_pool(node: Node) -> Tensor:
    node.ignore("storage_order")  # it orders only the second output, the indices
    return node.builder.largest(node.tensor(0), _pool_windows(node)[1])


def read_average_pool(node: Node) -> Tensor:
    windows, groups = _pool_windows(node)
    with_padding = bool(node.attribute("count_include_pad", 0))
    if with_padding and windows.overhangs:
        raise InputError(
            "onnxruntime and the ONNX specification differ on count_include_pad where ceil_mode adds a window. "
            "Export it without one of the two."
        )
    counts = ((windows.taps != NOTHING) | with_padding).sum(axis=1)
    if not counts.all():
        raise InputError("one of its windows holds only padding. Use less padding.")
    return node.builder.scaled(total(node.builder, node.tensor(0), groups), 1 / counts.reshape(windows.shape), DIVISION)


def _pool_windows(node: Node) -> tuple[Windows, Indices]:
    samples, channels, *lengths = node.tensor(0).shape
    kernel = tuple(node.attribute("kernel_shape", ()))
    windows = read_windows(node, tuple(lengths), kernel, round_up=bool(node.attribute("ceil_mode", 0)))
    return windows, windows.over(samples * channels, math.prod(lengths)).reshape(samples, channels, *windows.shape, -1)


def _groups(tensor: Tensor, axes: tuple[int, ...], keep_axes: bool) -> Indices:
    shape = [1 if axis in axes else length for axis, length in enumerate(tensor.shape) if keep_axes or axis not in axes]
    return np.moveaxis(tensor.indices, axes, range(-len(axes), 0)).reshape(*shape, -1)


def _reduction(combine: Callable[[Builder, Tensor, Indices], Tensor]) -> Reader:
    def read(node: Node) -> Tensor:
        tensor, keep_axes = node.tensor(0), bool(node.attribute("keepdims", 1))
        axes = node.attribute("axes", []) if node.operand(1) is None else node.constant(1).tolist()
        if node.attribute("noop_with_empty_axes", 0) and not axes:
            return tensor
        axes = normalize_axis_tuple(axes or range(len(tensor.shape)), len(tensor.shape))
        return combine(node.builder, tensor, _groups(tensor, axes, keep_axes))

    return read


def _global_pool(combine: Callable[[Builder, Tensor, Indices], Tensor]) -> Reader:
    def read(node: Node) -> Tensor:
        tensor = node.tensor(0)
        return combine(node.builder, tensor, _groups(tensor, tuple(range(2, len(tensor.shape))), keep_axes=True))

    return read


READERS: dict[str, Reader] = {
    "MaxPool": read_max_pool,
    "AveragePool": read_average_pool,
    "GlobalMaxPool": _global_pool(Builder.largest),
    "GlobalAveragePool": _global_pool(mean),
    "ReduceSum": _reduction(total),
    "ReduceMean": _reduction(mean),
    "ReduceMax": _reduction(Builder.largest),
    "ReduceMin": _reduction(smallest),
}
