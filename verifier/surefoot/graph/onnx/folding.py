"""The reader folds constants and follows branches one node at a time. The optimiser must come to the same."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.agreement import feasible
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context
from surefoot.graph.onnx.runtime import RuntimeRefusal, exposing, open_session, optimised, run_session
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.tensor import Shape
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


def without_branches(model: onnx.ModelProto, layout: Layout, rows: int) -> onnx.ModelProto:
    """An optimised model, in which each If that is left gives way to the nodes that it runs."""
    graph = model.graph
    while conditions := {node.input[0] for node in graph.node if node.op_type == "If"}:
        truths, nodes = _run(model, conditions, layout, rows, optimise=False), list[onnx.NodeProto]()
        for node in graph.node:
            if node.op_type != "If":
                nodes.append(node)
                continue
            side = "then_branch" if truths[node.input[0]].item() else "else_branch"
            branch = next(each.g for each in node.attribute if each.name == side)
            graph.initializer.extend(branch.initializer)
            ends = zip(branch.output, node.output, strict=True)
            nodes += [*branch.node, *(onnx.helper.make_node("Identity", [end.name], [name]) for end, name in ends)]
        written_out = onnx.GraphProto(node=nodes)
        del graph.node[:]
        graph.MergeFrom(written_out)
    return model


def check_constants(context: Context, layout: Layout) -> None:
    """Weights and conditions that the graph computes must be those that were read, whatever the optimiser does."""
    written_out = as_read(context)
    for model in (context.model,) if written_out is context.model else (context.model, written_out):
        read = _computed(context, model)
        names = [name for name, each in read.items() if context.batch <= 1 or each.dtype.kind == "f"]
        for name, real in _run(model, names, layout, context.batch or 1).items():
            if not (np.isin(real, read[name]).all() if real.size > read[name].size else same(real, read[name])):
                raise InputError(f"onnxruntime computes the constant {name!r} otherwise. Export it folded, in float32.")


def check_batch_constants(context: Context, layout: Layout, plain: Mapping[str, Constant], rows: int) -> None:
    """In a batch they must be as in the `plain` run of so many rows, which was not optimised."""
    model = as_read(context)
    for name, real in _run(model, _computed(context, model), layout, rows).items():
        if not same(real, plain[name]):
            raise InputError(f"in a batch, onnxruntime computes {name!r} otherwise. Export it with true shapes.")


def check_declared_shapes(context: Context, layout: Layout) -> None:
    """The optimiser takes them for true. Exporters often misstate that of an output, which no node then relies on.

    A batch that was freed by hand is still declared as one row. That passes if the optimiser makes no use of it.
    """
    model, read = as_read(context), {name for node, _ in context.read for name in node.proto.input}
    made = [each for each in (*model.graph.value_info, *model.graph.output) if each.name in read]
    if not (made := [each for each in made if each.type.tensor_type.HasField("shape")]):
        return
    fed = [each for each in model.graph.input if any(each.name == entry.name for entry in layout.inputs)]
    declared = [(each.name, each.type.tensor_type.shape.dim) for each in (*fed, *made)]
    for rows in (context.batch,) if context.batch else (1, ROWS):
        with suppress(RuntimeRefusal):
            real, symbols = _run(model, dict(declared), layout, rows, optimise=False), dict[str, int]()
            wrong = [(name, each) for name, axes in declared for each in _misfits(axes, real[name].shape, symbols)]
            freed = rows > 1 and not context.batch and all(length == 1 for _, length in wrong)
            if wrong and (not freed or _relies_on_declarations(context.model)):
                name = wrong[0][0]
                raise InputError(f"the shape that it declares for {name!r} is wrong. Export it with true shapes.")


def _relies_on_declarations(model: onnx.ModelProto) -> bool:
    bare = onnx.ModelProto.FromString(model.SerializeToString())
    del bare.graph.value_info[:]
    for output in bare.graph.output:
        output.ClearField("type")
    one, other = (optimised(each.SerializeToString(), layouts=True).graph for each in (model, bare))
    return any(inside(model.graph, onnx.GraphProto)) or _contents(one) != _contents(other)


def _contents(graph: onnx.GraphProto) -> set[bytes]:
    parts = (*graph.node, *graph.initializer)
    return {each.SerializeToString(deterministic=True) for each in parts}


def _misfits(axes: Sequence[onnx.TensorShapeProto.Dimension], shape: Shape, symbols: dict[str, int]) -> Iterator[int]:
    """The numbers that are declared wrongly; and 0 for a wrong rank, or one of the `symbols` with a second length."""
    if len(axes) != len(shape):
        yield 0
    for axis, length in zip(axes, shape, strict=False):
        if axis.dim_param and symbols.setdefault(axis.dim_param, length) != length:
            yield 0
        elif axis.HasField("dim_value") and axis.dim_value != length:
            yield axis.dim_value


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


def _run(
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
