"""Where a kernel lies on its input, for convolution and pooling in any number of dimensions."""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.node import Node
from surefoot.graph.onnx.tensor import NOTHING, Indices, Shape


@dataclass(frozen=True, eq=False)
class Windows:
    """`taps` has a row for each position of the kernel: the flat indices that it covers in one channel.

    A last window `overhangs` if it ends beyond the input's padding.
    """

    shape: Shape
    taps: Indices
    overhangs: bool

    def over(self, channels: int, channel_size: int) -> Indices:
        """The taps in each of several channels laid end to end, by channel, position and tap."""
        limits.WEIGHTS.check(channels * self.taps.size)
        starts = channel_size * np.arange(channels)[:, None, None]
        return np.where(self.taps == NOTHING, NOTHING, starts + self.taps)


def read_windows(node: Node, lengths: Shape, kernel: Shape, round_up: bool = False) -> Windows:
    axes = len(lengths)
    strides, dilations = node.attribute("strides", [1] * axes), node.attribute("dilations", [1] * axes)
    if not axes or not len(kernel) == len(strides) == len(dilations) == axes or min(*kernel, *strides, *dilations) < 1:
        raise InputError("its kernel, strides and dilations do not fit its input. Export the model again.")
    spans = [(taps - 1) * dilation + 1 for taps, dilation in zip(kernel, dilations, strict=True)]
    pads = _read_pads(node, lengths, kernel, spans, strides)
    shape = tuple(_positions(*each, round_up) for each in zip(lengths, pads, spans, strides, strict=True))
    limits.WEIGHTS.check(math.prod(shape) * math.prod(kernel))
    grid = np.indices(shape + kernel, sparse=True)
    places = [grid[at] * strides[at] + grid[axes + at] * dilations[at] - pads[at][0] for at in range(axes)]
    overhangs = any(places[at].max() >= lengths[at] + pads[at][1] for at in range(axes))
    if overhangs and node.attribute("auto_pad") == "VALID":
        raise InputError("onnxruntime and the ONNX specification differ on ceil_mode with auto_pad. Give it pads.")
    inside = math.prod((each >= 0) & (each < length) for each, length in zip(places, lengths, strict=True))
    taps = np.where(inside, np.ravel_multi_index(places, lengths, mode="clip"), NOTHING)
    return Windows(shape, taps.reshape(math.prod(shape), -1), overhangs)


def _read_pads(node: Node, lengths: Shape, kernel: Shape, spans: list[int], strides: list[int]) -> list[Shape]:
    """The padding before and after each axis. SAME pads just enough for ⌈length / stride⌉ positions."""
    mode = node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    given = node.attribute("pads", [0] * 2 * len(lengths))
    if mode != "NOTSET" and any(given):
        raise InputError("it has both auto_pad and pads, which ONNX forbids. Export the model again.")
    if not mode.startswith("SAME"):
        return list(zip(given[: len(lengths)], given[len(lengths) :], strict=True))
    reach, lower = (-(np.negative(lengths) // strides) - 1) * strides - lengths, mode == "SAME_LOWER"
    totals, in_runtime = np.maximum(reach + spans, 0), reach + kernel  # that has no dilations, and may be negative
    in_runtime += (in_runtime < 0) & (node.proto.op_type == "Conv")  # it rounds such a total up
    before = (totals + lower) // 2
    if np.any(np.trunc((in_runtime + lower) / 2) != before) or np.any(np.maximum(in_runtime, 0) != totals):
        raise InputError("onnxruntime and the ONNX specification differ on where auto_pad puts a window. Give it pads.")
    return list(zip(before.tolist(), (totals - before).tolist(), strict=True))


def _positions(length: int, pads: Shape, span: int, stride: int, round_up: bool) -> int:
    """How often the kernel fits. Rounding up adds a window that overhangs, unless it would start after the input."""
    whole, rest = divmod(length + sum(pads) - span, stride)
    count = whole + 1 + (round_up and rest > 0)
    if round_up and (count - 1) * stride >= length + pads[0]:
        count -= 1
    if count < 1:
        raise InputError("its kernel is larger than its padded input.")
    return count
