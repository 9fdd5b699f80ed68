"""A graph is read for one sample, with its constants folded. The file must run that way, in a batch too.

That is shown from its structure, since a ReLU that is off would hide the values. Every tensor that grows with the batch
must hold the rows one after the other along one axis, and no node may work along that axis. The size of the batch may
only become part of a shape. Runs of two sizes show the axes, and which constants hold that size.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.folding import ROWS, as_read, check_batch_constants, same, some_points
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context, Node, describe
from surefoot.graph.onnx.operators import READERS
from surefoot.graph.onnx.operators.heads import RESHAPES
from surefoot.graph.onnx.operators.steps import RULES
from surefoot.graph.onnx.runtime import RuntimeRefusal, exposing, open_session, run_session
from surefoot.graph.onnx.tensor import Shape
from surefoot.graph.onnx.values import Constant, Value

COUPLED = (
    "the rows of a batch affect each other, so a decision depends on who else is in the batch. "
    "Export the model in evaluation mode, or with a fixed batch size of 1."
)

SHAPE_OPERANDS = {"Reshape": 1, "Expand": 1, "Tile": 1, "ConstantOfShape": 0}
ON_SIZES = (*RESHAPES, "Gather", "Slice", "Split", "Shape", "Size")
"""What may take the batch's size as its first operand. After these, a number that depends on it still shows that."""

ALL_DATA = (
    *("Add", "Sub", "Mul", "Div", "Sum", "Mean", "Pow", "Min", "Max", "PRelu", "MatMul", "Gemm", "Concat", "Where"),
    *("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal", "And", "Or", "Xor", "GatherElements", "Gather"),
)
"""What may take a constant with a part for each row, in any operand. Other nodes may only as their first."""

EXACT, FEW = 2**24, 64
"""The largest multiple of the size, so that float32 holds it; and of one that is compared, so that it cannot wrap."""


def batch_size(context: Context, layout: Layout, output: str) -> int:
    """How many rows each run must have, or 0 for any number. A free batch axis may work for one row only."""
    if context.batch == 1:
        return _single_rows(context, layout, output) if any(each.batch == 0 for each in layout.inputs) else 1
    made = {
        name: each for node, results in context.read for name, each in zip(node.proto.output, results, strict=False)
    }
    made = {name: each for name, each in made.items() if name and hasattr(each, "shape")}
    sizes = (context.batch,) if context.batch else (ROWS, ROWS - 1)
    limits.ALL_ELEMENTS.check(
        sizes[0] * sum(math.prod(each.value.shape) for each in context.made if hasattr(each.value, "shape"))
    )
    session = open_session(exposing(as_read(context), list(made)), optimise=False)
    for rows in sizes:
        feeds = layout.feeds(some_points(rows, layout))
        try:
            real = feeds | dict(zip(made, map(_as_array, run_session(session, list(made), feeds)), strict=False))
        except RuntimeRefusal:
            if context.batch:
                raise
            return _single_rows(context, layout, output)
        if not context.batch and real[output].size != rows * math.prod(_shape(made.get(output, real[output][:1]))):
            return _single_rows(context, layout, output)
        for node, results in context.read:
            if not _keeps_rows_apart(node, results, real, rows):
                raise InputError(f"{describe(node.proto)}: {COUPLED}")
        if rows == sizes[0]:
            check_batch_constants(context, layout, real, rows)
    return context.batch


def _single_rows(context: Context, layout: Layout, output: str) -> int:
    """1, for a graph that fails on a batch, if its shapes show that no batch of another size gets a result a row."""
    model = onnx.ModelProto.FromString(as_read(context).SerializeToString())
    del model.graph.output[:], model.graph.value_info[:]  # what the file declares may be wrong
    free, sizes = {each.name for each in layout.inputs if each.batch == 0}, set[str]()
    for at, entry in enumerate(each for each in model.graph.input if each.name in free):
        entry.type.tensor_type.shape.dim[0].dim_param = f"rows of {at}"  # inference would compute with a −1
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    shapes = {each.name: each.type.tensor_type.shape for each in inferred if each.type.tensor_type.HasField("shape")}
    fixed = {name for name, shape in shapes.items() if all(axis.dim_value > 0 for axis in shape.dim)}
    for node in model.graph.node:
        if sizes.intersection(node.input) or (node.op_type in ("Shape", "Size") and node.input[0] in free):
            sizes.update(name for name in node.output if name not in context.wires)
        if (free | sizes).intersection(node.input):
            free.update(set(node.output) - fixed)
    conditions = {node.proto.input[0] for node, _ in context.read if node.proto.op_type == "If"}
    if output not in free and not conditions & sizes:  # else a batch may take a branch that was not read
        return 1
    if context.batch:
        raise InputError("only some of its inputs take a batch. Export it with a free first axis on all, or on none.")
    raise InputError("it runs on one row but not on every batch. Export it with a fixed batch size of 1.")


def _keeps_rows_apart(node: Node, results: list[Value], real: Mapping[str, Constant], rows: int) -> bool:
    operator, outers, along = node.proto.op_type, set(), list[tuple[int, int]]()
    for place, (name, operand) in enumerate(zip(node.proto.input, node.operands, strict=True)):
        if name not in real or not hasattr(operand, "shape") or (operator, place) == ("CastLike", 1):
            continue
        shape, axis = real[name].shape, batch_axis(_shape(operand), real[name].shape, rows)
        if axis is not None:
            if operator not in ALL_DATA and (place or operator == "ConstantOfShape") and place not in node.sources:
                return False  # a list of axes or lengths that grows
            if operator == "Shape" and len(shape) != len(_shape(operand)):
                return False
            worked, same_rank = list(_worked_axes(node, place, shape)), len(shape) == len(_shape(operand))
            if any(each % len(shape) == axis or not (same_rank or each < 0) for each in worked):
                return False
            if not node.sources and operator not in READERS | RULES:  # such as a CumSum of ones
                return False
            outers.add(math.prod(shape[:axis]))
            lands = place - 2 if operator == "Gemm" and place < 2 else axis - len(shape)  # in the result, from its end
            along.append((lands, shape[axis]))
        if isinstance(operand, np.ndarray):
            expected = (
                operand
                if axis is None
                else np.concatenate([operand.reshape(*shape[:axis], -1, *shape[axis + 1 :])] * rows, axis)
            )
            if not same(expected, real[name]) and not (axis is None and _takes_size(node, place, real[name], rows)):
                return False
    if len(set(along)) > 1 or (operator == "GatherElements" and len(along) == 1):  # row must meet row
        return False
    for name, result in zip(node.proto.output, results, strict=False):
        if name in real and hasattr(result, "shape") and operator not in ("Shape", "Size"):
            axis = batch_axis(_shape(result), real[name].shape, rows)
            if axis is None and (along or not isinstance(result, np.ndarray) or result.shape != real[name].shape):
                return False
            flattens = operator in RESHAPES or (operator == "ArrayFeatureExtractor" and 1 in node.sources)
            if axis is not None and flattens and outers != {math.prod(real[name].shape[:axis])}:
                return False
    return True


def batch_axis(one: Shape, many: Shape, rows: int) -> int | None:
    """The one axis that is `rows` times as long. A Squeeze may have taken the first from a single sample."""
    one = one if len(one) == len(many) else (1, *one)
    return next((at for at in range(len(one)) if many == (*one[:at], rows * one[at], *one[at + 1 :]) != one), None)


def _worked_axes(node: Node, place: int, shape: Shape) -> Iterable[int]:
    """The axes of an operand along which the node moves or combines elements. No other node keeps the batch's size.

    They are negative only if the node counts them from the end, so that a squeezed batch does not shift them.
    """
    operator, rank = node.proto.op_type, len(shape)

    def given(at: int, name: str, default: Any = None) -> Any:
        return node.attribute(name, default) if node.operand(at) is None else node.constant(at).tolist()

    if operator == "Slice":
        starts = given(1, "starts")
        parts = given(3, "axes", range(len(starts))), starts, given(2, "ends"), given(4, "steps", [1] * len(starts))
        return [axis for axis, start, end, step in zip(*parts, strict=True) if start or end < 2**31 - 1 or step != 1]
    if operator == "Pad":
        return np.array(given(3, "axes", range(rank)))[np.reshape(given(1, "pads"), (2, -1)).any(axis=0)].tolist()
    if operator == "Tile":
        return np.flatnonzero(node.constant(1) != 1).tolist()
    if operator == "GatherND":
        return [-1] if place else range(node.attribute("batch_dims", 0) + node.constant(1).shape[-1])
    if operator in ("Gather", "ArrayFeatureExtractor", "OneHot") and (place or operator == "OneHot"):
        return []
    if operator in (*RESHAPES, "LabelEncoder", "CategoryMapper", "OneHotEncoder", "Binarizer"):
        return []
    if operator.startswith("Reduce"):
        return node.axes() or range(-rank, 0)
    if operator == "MatMul":
        return [-min(rank, 1 + place)]
    if operator == "Gemm" and place < 2:
        return [-1 - (place != node.attribute(("transA", "transB")[place], 0))]
    if operator.endswith(("Conv", "Pool", "Space", "Depth", "BatchNormalization")):
        return range(1, rank)
    if node.proto.domain == "ai.onnx.ml":
        return [-1] * (rank > 1 or math.prod(_shape(node.operand(place))) > 1)
    if operator == "Transpose":
        return [] if rank == len(_shape(node.operand(0))) else [0]
    attribute = onnx.defs.get_schema(operator, node.opset).attributes.get("axis")
    if attribute is None:
        return []
    axis = node.attribute("axis", attribute.default_value.i)
    onwards = operator.endswith("Normalization") or (operator.endswith("Softmax") and node.opset < 13)
    return [axis, *(range(axis % rank + 1 - rank, 0) if onwards else ())]


def _takes_size(node: Node, place: int, real: Constant, rows: int) -> bool:
    """Whether the node may have the size of the batch in this operand, which is `real` in a run of so many rows.

    The size may only be moved, or multiplied by a whole number, so that a run of any one size shows where it stands.
    torch compares a new shape with −1.
    """
    operator, one = node.proto.op_type, node.constant(place)
    if SHAPE_OPERANDS.get(operator) == place:
        return True
    if node.sources or one.shape != real.shape or not np.all((real == one) | (real == rows * one)):
        return False
    if operator == "Equal":
        return bool(np.all(node.constant(1 - place) == -1) and one[real != one].max() <= FEW)
    if operator in ("Mul", "ReduceProd"):
        factors = [node.constant(0), node.constant(1)] if operator == "Mul" else list(one.ravel())
        whole = all(np.all((each >= 0) & (each % 1 == 0)) for each in factors)
        return whole and math.prod(max(float(each.max()), 1) for each in factors) <= EXACT
    if operator == "Cast":
        return node.attribute("to") in (onnx.TensorProto.INT32, onnx.TensorProto.INT64, onnx.TensorProto.FLOAT)
    return operator == "Concat" or (operator == "Where" and place > 0) or (operator in ON_SIZES and not place)


def _shape(value: Any) -> Shape:
    return tuple(value.shape)


def _as_array(result: Any) -> Constant:
    return np.array([list(row.values()) for row in result]) if isinstance(result, list) else result
