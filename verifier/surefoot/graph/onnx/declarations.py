"""The shapes that a file declares for its inner tensors. The optimiser takes them for true."""

from collections.abc import Collection, Iterator, Sequence

import onnx

from surefoot.errors import InputError
from surefoot.graph.onnx.folding import as_read, tensors_of
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.tensor import Shape


def check_declared_shapes(context: Context, layout: Layout, sizes: Sequence[int]) -> None:
    """Each must be true in batches of these `sizes`; or, if no run shows it, change nothing that onnxruntime runs.

    The second also goes for a batch that was freed by hand, and is still declared as one row. Exporters often misstate
    the shape of an output, so that is left to the check of the rewrites unless a node reads it.
    """
    whole, model = context.model, as_read(context)
    read = {name for node, _ in context.read for name in node.proto.input}
    outputs = {each.name for each in whole.graph.output}
    declared = [each for each in _declarations(whole) if each.name in read or each.name not in outputs]
    if not declared:
        return
    made = {name for node, _ in context.read for name in node.proto.output}
    fed = [each for each in model.graph.input if any(each.name == entry.name for entry in layout.inputs)]
    shown = made.union(each.name for each in (*fed, *model.graph.initializer))
    doubtful = {each.name for each in declared if each.name not in shown}
    axes = [(each.name, each.type.tensor_type.shape.dim) for each in (*fed, *declared) if each.name in shown]
    for rows in sizes:
        real, symbols = tensors_of(model, dict(axes), layout, rows, optimise=False), dict[str, int]()
        for name, length in [(key, each) for key, own in axes for each in _misfits(own, real[key].shape, symbols)]:
            if context.batch or rows == 1 or length != 1:
                raise InputError(f"the shape that it declares for {name!r} is wrong. Export it with true shapes.")
            doubtful.add(name)
    if doubtful and _relies_on(whole, doubtful):
        raise InputError(f"onnxruntime relies on the declared shape of {min(doubtful)!r}. Export it with true shapes.")


def _declarations(model: onnx.ModelProto) -> Iterator[onnx.ValueInfoProto]:
    for graph in inside(model, onnx.GraphProto):
        yield from (each for each in (*graph.value_info, *graph.output) if each.type.tensor_type.HasField("shape"))


def _relies_on(model: onnx.ModelProto, names: Collection[str]) -> bool:
    from surefoot.graph.onnx.fingerprints import run_alike

    bare = onnx.ModelProto.FromString(model.SerializeToString())
    for each in _declarations(bare):
        if each.name in names:
            each.type.tensor_type.ClearField("shape")
    return not run_alike(model, bare)


def _misfits(axes: Sequence[onnx.TensorShapeProto.Dimension], shape: Shape, symbols: dict[str, int]) -> Iterator[int]:
    """The numbers that are declared wrongly; and 0 for a wrong rank, or one of the `symbols` with a second length."""
    if len(axes) != len(shape):
        yield 0
    for axis, length in zip(axes, shape, strict=False):
        if axis.dim_param and symbols.setdefault(axis.dim_param, length) != length:
            yield 0
        elif axis.HasField("dim_value") and axis.dim_value != length:
            yield axis.dim_value
