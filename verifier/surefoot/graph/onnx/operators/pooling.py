"""Sums, means and maxima over groups of elements. Each group's indices lie along the last axis of an array."""

import math
from collections.abc import Callable
from functools import partial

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


def _reduced(combine: Callable[[Builder, Tensor, Indices], Tensor], node: Node) -> Tensor:
    tensor, keep_axes = node.tensor(0), node.attribute("keepdims", 1)
    every = range(2 * node.proto.op_type.startswith("Global"), len(tensor.shape))
    if node.attribute("noop_with_empty_axes", 0) and not node.axes():
        return tensor
    axes = normalize_axis_tuple(node.axes() or every, len(tensor.shape))
    shape = [1 if axis in axes else length for axis, length in enumerate(tensor.shape) if keep_axes or axis not in axes]
    return combine(node.builder, tensor, np.moveaxis(tensor.indices, axes, range(-len(axes), 0)).reshape(*shape, -1))


READERS: dict[str, Reader] = {
    "MaxPool": read_max_pool,
    "AveragePool": read_average_pool,
    "GlobalMaxPool": partial(_reduced, Builder.largest),
    "GlobalAveragePool": partial(_reduced, mean),
    "ReduceSum": partial(_reduced, total),
    "ReduceMean": partial(_reduced, mean),
    "ReduceMax": partial(_reduced, Builder.largest),
    "ReduceMin": partial(_reduced, smallest),
}
