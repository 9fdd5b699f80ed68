"""A graph is read for one sample, with its constants folded. The file must run that way, in a batch too."""

import math
from typing import Any

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.agreement import feasible
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context, describe
from surefoot.graph.onnx.runtime import RuntimeRefusal, exposing, open_session, run_session
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Constant, Scores

ROWS = 3
COUPLED = (
    "the rows of a batch affect each other, so a decision depends on who else is in the batch. "
    "Export the model in evaluation mode, or with a fixed batch size of 1."
)


def batch_size(model: onnx.ModelProto, context: Context, layout: Layout, output: str) -> int:
    """How many rows each run must have, or 0 for any number. A free batch axis may work for one row only.

    Every tensor is looked at, since later nodes may hide what it holds. It must grow with the batch, and none of its
    elements may change both with the first row and with the others.
    """
    if context.batch == 1:
        return 1
    wires = {name: context.wires[name] for node in model.graph.node for name in node.output if name in context.wires}
    shapes = {name: each.value.shape for name, each in wires.items() if isinstance(each.value, Tensor | Scores)}
    rows, session = context.batch or ROWS, open_session(exposing(model, list(shapes)), optimise=False)
    limits.ALL_ELEMENTS.check(rows * sum(math.prod(shape) for shape in shapes.values()))
    first, other = _points(2 * rows, layout).reshape(2, rows, -1)
    batches = first, np.vstack([other[:1], first[1:]]), np.vstack([first[:1], other[1:]])
    try:
        results = [map(_as_array, run_session(session, list(shapes), layout.feeds(each))) for each in batches]
    except RuntimeRefusal:
        if context.batch:
            raise
        return 1
    faults = []
    for (name, shape), same, *changed in zip(shapes.items(), *results, strict=False):
        grows = same.size == rows * math.prod(shape)
        if name == output and not grows and not context.batch:
            return 1
        by_first, by_others = ((same != each) & ~np.isnan(same) for each in changed)
        in_rows = shape[:1] == (1,) and same.shape == (rows, *shape[1:])
        if (node := wires[name].node) and (
            not grows or (by_first & by_others).any() or (in_rows and by_others[0].any())
        ):
            faults.append(describe(node.proto))
    if faults:
        raise InputError(f"{faults[0]}: {COUPLED}")
    return context.batch


def check_constants(model: onnx.ModelProto, context: Context, layout: Layout, fixed: int) -> None:
    """Weights that the graph computes must be those that were read, whatever the optimiser or the batch's size."""
    computed = {name for node in model.graph.node if node.op_type != "Constant" for name in node.output}
    read = {
        name: operand
        for node in (wire.node for wire in context.made if wire.node)
        for name, operand in zip(node.proto.input, node.operands, strict=True)
        if name in computed and isinstance(operand, np.ndarray)
    }
    if not read:
        return
    session = open_session(exposing(model, list(read)))
    for rows in [fixed] if fixed else [1, ROWS]:
        results = run_session(session, list(read), layout.feeds(_points(rows, layout)))
        for (name, constant), result in zip(read.items(), results, strict=True):
            if rows == 1 and not np.array_equal(result, constant, equal_nan=constant.dtype.kind == "f"):
                raise InputError(f"onnxruntime computes the constant {name!r} otherwise. Export it folded, in float32.")
            if rows > 1 and constant.dtype.kind == "f" and not np.isin(result, constant).all():
                raise InputError(f"{name!r} changes with the size of the batch: {COUPLED}")


def _points(count: int, layout: Layout) -> Floats:
    rng = np.random.default_rng(0)
    return feasible(rng.normal(size=(count, layout.size)) * 100, layout, rng)


def _as_array(result: Any) -> Constant:
    return np.array([list(row.values()) for row in result]) if isinstance(result, list) else result
