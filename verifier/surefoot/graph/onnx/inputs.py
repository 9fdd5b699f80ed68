"""The file's inputs, and where each of their numbers stands in the network's one input vector."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy import sparse

from surefoot.errors import InputError
from surefoot.graph.file import MISSING, Column
from surefoot.graph.layers import Floats
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.tensor import NOTHING, Indices, Shape, Tensor, gathering, rounded, take, value
from surefoot.graph.onnx.values import Codes

INPUT_TYPES: dict[int, type] = {
    onnx.TensorProto.FLOAT: np.float32,
    onnx.TensorProto.DOUBLE: np.float64,
    onnx.TensorProto.INT64: np.int64,
    onnx.TensorProto.INT32: np.int32,
    onnx.TensorProto.BOOL: np.bool_,
    onnx.TensorProto.STRING: np.object_,
}


@dataclass(frozen=True)
class Input:
    """`shape` is that of one sample. `batch` is the fixed number of samples, 0 if free, or None with no such axis."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape
    batch: int | None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def shape_for(self, samples: int) -> Shape:
        return self.shape if self.batch is None else (samples, *self.shape)


def read_inputs(graph: onnx.GraphProto) -> tuple[Input, ...]:
    """The inputs, taking the first axis for the batch unless it is the only one and has a fixed length."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = tuple(_read_input(entry) for entry in graph.input if entry.name not in weights)
    if not inputs:
        raise InputError("the graph has no input. Export it again with an example input.")
    limits.ELEMENTS.check(sum(each.size for each in inputs))
    return inputs


def without_batch(inputs: Sequence[Input]) -> tuple[Input, ...]:
    """The other way to read fixed first axes: as part of one sample."""
    inputs = tuple(
        replace(each, shape=(each.batch, *each.shape), batch=None) if each.batch else each for each in inputs
    )
    limits.ELEMENTS.check(sum(each.size for each in inputs))
    return inputs


def fixed_batch(inputs: Sequence[Input]) -> int:
    """The number of samples that each run must have; 0 if any number will do."""
    sizes = {1 if each.batch is None else each.batch for each in inputs} - {0}
    if len(sizes) > 1:
        raise InputError("its inputs fix different batch sizes. Export it with one.")
    return max(sizes, default=0)


def input_values(inputs: Sequence[Input]) -> dict[str, Tensor | Codes]:
    """Each input for one sample. A real number is rounded once on its way into float32."""
    total = sum(each.size for each in inputs)
    values: dict[str, Tensor | Codes] = {}
    start = 0
    for each in inputs:
        layout = start + np.arange(each.size).reshape(each.shape_for(1))
        numbers = rounded(take(value(0, (total,), each.dtype), layout), int(each.dtype == np.float32))
        values[each.name] = Codes(layout) if each.dtype == object else numbers
        start += each.size
    return values


def type_name(code: int) -> str:
    known = code in onnx.TensorProto.DataType.values()
    return onnx.TensorProto.DataType.Name(code).lower() if known else f"type {code}"


def _read_input(entry: onnx.ValueInfoProto) -> Input:
    kind = entry.type.tensor_type
    if kind.elem_type not in INPUT_TYPES:
        raise InputError(
            f"input {entry.name!r} is {type_name(kind.elem_type)}. Export the model with tensors of float32, float64, "
            "int32, int64, bool or text; float16 and quantised models are not supported."
        )
    lengths = tuple(max(axis.dim_value, 0) for axis in kind.shape.dim)
    if not kind.HasField("shape") or 0 in lengths[1:]:
        raise InputError(f"input {entry.name!r} has no fixed shape. Export it with only the first axis free.")
    dtype = np.dtype(INPUT_TYPES[kind.elem_type])
    if len(lengths) <= 1 and all(lengths):
        return Input(entry.name, dtype, lengths, None)
    limits.ELEMENTS.check(max(lengths[0], 1) * math.prod(lengths[1:]))
    return Input(entry.name, dtype, lengths[1:], lengths[0])


class Layout:
    """Places the columns in the network's input: one slot for a number, and one for each value of a category.

    Text that the graph never reads takes no slot and is no column. `whole` lists the slots of the numbers that the
    file takes as integers or truth values, `truths` those of the latter, and `floats` the other numbers' columns.
    """

    def __init__(self, inputs: Sequence[Input], categories: Mapping[int, tuple[str | int, ...]]) -> None:
        self.inputs, self.categories = tuple(inputs), dict(categories)
        self._owners = np.repeat(np.arange(len(inputs)), [each.size for each in inputs])
        self._as_fed = {at: _categories_for(inputs[self._owners[at]], values) for at, values in categories.items()}
        kinds = np.array([each.dtype.kind for each in inputs])[self._owners]
        kinds[list(categories)] = "O"
        self._is_number, self._widths = kinds != "O", (kinds != "O").astype(int)
        self._widths[list(categories)] = list(map(len, categories.values()))
        self._starts = np.cumsum(self._widths) - self._widths
        self.size, self.whole = int(self._widths.sum()), self._starts[np.isin(kinds, ["i", "b"])]
        self.truths, self.floats = self._starts[kinds == "b"], np.flatnonzero(kinds == "f")
        self._parts = [self._part(np.flatnonzero(self._owners == at)) for at in range(len(inputs))]

    def columns(self, missing: Mapping[int, float | None]) -> tuple[Column, ...]:
        """`missing` has the columns that may be, each with what is imputed for it."""
        return tuple(self._column(at, missing) for at in np.flatnonzero(self._widths).tolist())

    def slots(self, column: int) -> Indices:
        return self._starts[column] + np.arange(self._widths[column])

    def bits(self, column: int) -> int:
        """The width of a number that the file takes as an integer, 1 for a truth value, and else 0."""
        dtype = self.inputs[self._owners[column]].dtype
        return {"i": 8 * dtype.itemsize, "b": 1}.get(dtype.kind, 0) if self._is_number[column] else 0

    def placements(self) -> dict[int, sparse.csr_array]:
        """The builder's sources up to 0, from the network's input. A category of numbers is also its number."""
        hot = {-1 - column: gathering(self.slots(column)[:, None], 1.0, self.size) for column in self.categories}
        numbers = gathering(np.where(self._is_number, self._starts, NOTHING)[:, None], 1.0, self.size)
        for column, values in self.categories.items():
            if not isinstance(values[0], str):
                numbers += sparse.csr_array((values, ([column] * len(values), self.slots(column))), numbers.shape)
        return hot | {0: numbers}

    @np.errstate(over="ignore", invalid="ignore")
    def feeds(self, points: Floats) -> dict[str, NDArray[Any]]:
        """The file's inputs for these rows of the network's input."""
        feeds = {}
        for entry, (slots, encoded) in zip(self.inputs, self._parts, strict=True):
            table = points.take(slots, axis=1, mode="clip")
            table = np.rint(table) if entry.dtype.kind in "ib" else np.where(table == MISSING, np.nan, table)
            table = np.full(table.shape, "", object) if entry.dtype == object else table.astype(entry.dtype)
            for place, column in encoded:
                table[:, place] = self._as_fed[column][points[:, self.slots(column)].argmax(axis=1)]
            feeds[entry.name] = table.reshape(entry.shape_for(len(points)))
        return feeds

    def _part(self, columns: Indices) -> tuple[Indices, list[tuple[int, int]]]:
        """Where one input's columns start; and the place in it, and the column, of each that is a category."""
        return self._starts[columns], [(at - columns[0], at) for at in self.categories.keys() & set(columns.tolist())]

    def _column(self, at: int, missing: Mapping[int, float | None]) -> Column:
        entry = self.inputs[self._owners[at]]
        name = entry.name if len(self.inputs) > 1 and entry.size == 1 else None
        return Column(name, self.categories.get(at), self.bits(at), at in missing, missing.get(at))


def _categories_for(entry: Input, values: tuple[str | int, ...]) -> NDArray[Any]:
    if all(isinstance(each, str if entry.dtype.kind == "O" else int) for each in values):
        array = np.array(values, dtype=object) if entry.dtype.kind == "O" else np.array(values).astype(entry.dtype)
        if tuple(array.tolist()) == values:
            return array
    raise InputError(f"input {entry.name!r} cannot hold the categories of its encoder. Export the model again.")
