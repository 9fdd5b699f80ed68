"""The reader folds constants and follows branches one node at a time. The optimiser must come to the same."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.agreement import feasible
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context
from surefoot.graph.onnx.runtime import exposing, open_session, run_session
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.values import Constant

ROWS = 3
"""In a trial batch."""


def as_read(context: Context) -> onnx.ModelProto:
    """The model with the branches that are taken written out."""
    whole = context.model
    if all(node.proto.op_type != "If" for node, _ in context.read):
        return whole
    tensors = {each.name: each for graph in inside(whole, onnx.GraphProto) for each in graph.initializer}
    nodes = [node.proto for node, _ in context.read if node.proto.op_type != "If"]
    graph = onnx.GraphProto(node=nodes, input=whole.graph.input, output=whole.graph.output)
    graph.initializer.extend(tensors.values())
    made = {name for node in nodes for name in node.output}
    declared = (each for own in inside(whole, onnx.GraphProto) for each in (*own.value_info, *own.output))
    graph.value_info.extend(each for each in declared if each.name in made and each.HasField("type"))
    return onnx.ModelProto(ir_version=whole.ir_version, opset_import=whole.opset_import, graph=graph)


def check_constants(context: Context, layout: Layout) -> None:
    """Weights and conditions that the graph computes must be those that were read, whatever the optimiser does."""
    written_out = as_read(context)
    for model in (context.model,) if written_out is context.model else (context.model, written_out):
        read = _computed(context, model)
        names = [name for name, each in read.items() if context.batch <= 1 or each.dtype.kind == "f"]
        for name, real in tensors_of(model, names, layout, context.batch or 1).items():
            if not (np.isin(real, read[name]).all() if real.size > read[name].size else same(real, read[name])):
                raise InputError(f"onnxruntime computes the constant {name!r} otherwise. Export it folded, in float32.")


def check_batch_constants(context: Context, layout: Layout, plain: Mapping[str, Constant], rows: int) -> None:
    """In a batch they must be as in the `plain` run of so many rows, which was not optimised."""
    model = as_read(context)
    for name, real in tensors_of(model, _computed(context, model), layout, rows).items():
        if not same(real, plain[name]):
            raise InputError(f"in a batch, onnxruntime computes {name!r} otherwise. Export it with true shapes.")


def check_shapes(context: Context, layout: Layout, run: Mapping[str, Constant], rows: int) -> None:
    """In a `run` of the optimised graph, the file's tensors must have their shapes, and its sizes their values.

    Asking for a tensor can hold the optimiser back, but this graph was optimised before anything was asked of it.
    """
    own = {name for node, _ in context.read if node.proto.op_type != "If" for name in node.proto.output}
    for name, plain in tensors_of(as_read(context), sorted(own & run.keys()), layout, rows, optimise=False).items():
        counts = name not in context.wires and plain.dtype.kind != "f"
        if np.shape(plain) != np.shape(run[name]) or (counts and not same(plain, run[name])):
            raise InputError(f"on {rows} rows, onnxruntime computes {name!r} otherwise. Export it with true shapes.")


def _computed(context: Context, model: onnx.ModelProto) -> dict[str, Constant]:
    """The constants that the model's own nodes make, and that meet the input or choose a branch."""
    made = {name for node in model.graph.node if node.op_type != "Constant" for name in node.output}
    return {
        name: operand
        for node, _ in context.read
        if node.sources or node.proto.op_type == "If"
        for name, operand in zip(node.proto.input, node.operands, strict=True)
        if name in made and isinstance(operand, np.ndarray)
    }


def tensors_of(
    model: onnx.ModelProto, names: Iterable[str], layout: Layout, rows: int, optimise: bool = True
) -> dict[str, Constant]:
    if not (names := list(names)):
        return {}
    session = open_session(exposing(model, names), optimise)
    return dict(zip(names, run_session(session, names, layout.feeds(some_points(rows, layout))), strict=True))


def same(first: Constant, second: Constant) -> bool:
    return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")


def some_points(count: int, layout: Layout) -> Floats:
    rng = np.random.default_rng(0)
    return feasible(rng.normal(size=(count, layout.size)) * 100, layout, rng)
