"""Walks the graph, and gives each name its value."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.layers import Affine, Layer
from surefoot.graph.onnx.fusions import note_reciprocal, refuse_loose_fusion
from surefoot.graph.onnx.node import STANDARD_DOMAINS, Context, Node, Wire, describe
from surefoot.graph.onnx.operators import read_node
from surefoot.graph.onnx.operators.heads import ON_LABELS
from surefoot.graph.onnx.operators.structure import for_one_sample
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Value

MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, StopIteration, RuntimeError)
"""What numpy and onnx raise when a node's shapes, types or attributes do not fit together."""


def read_graph(graph: onnx.GraphProto, given: Mapping[str, Value], context: Context) -> dict[str, Value]:
    """The values of the graph's outputs, from those of its inputs."""
    values = {**given, **{tensor.name: _array(tensor) for tensor in graph.initializer}}
    names = Counter(name for node in graph.node for name in node.output if name)
    names.update(Counter(given.keys()) | Counter(tensor.name for tensor in graph.initializer))
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{twice[0]!r} is defined twice. Export the model again.")
    nodes = needed_nodes(graph)
    context.labels.update(_only_relabelled(graph, nodes))
    for proto in nodes:
        try:
            values.update(zip(proto.output, _read_node(proto, values, context), strict=False))
        except InputError as error:
            raise InputError(f"{describe(proto)}: {error}") from None
        except (*MALFORMED, onnx.shape_inference.InferenceError) as error:
            raise InputError(f"{describe(proto)} is malformed: {str(error)[:300]!r}. Export it again.") from error
    return {output.name: _look_up(output.name, values, context) for output in graph.output}


def _read_node(proto: onnx.NodeProto, values: Mapping[str, Value], context: Context) -> list[Value]:
    operands = tuple(_look_up(name, values, context) if name else None for name in proto.input)
    computed = [
        (place, name) for place, name in enumerate(proto.input) if name and not isinstance(values[name], np.ndarray)
    ]
    node = Node(
        proto, operands, context, {at: context.wires.setdefault(name, Wire(values[name])) for at, name in computed}
    )
    if proto.op_type == "If" and proto.domain in STANDARD_DOMAINS and node.is_constant(0):
        branch = node.attribute("then_branch" if node.constant(0).item() else "else_branch")
        context.read.append((node, []))
        taken = dict(values) | read_graph(branch, values, context)
        copies = (
            onnx.helper.make_node("Identity", [inner.name], [name])
            for name, inner in zip(proto.output, branch.output, strict=True)
        )
        return [_read_node(copy, taken, context)[0] for copy in copies]
    refuse_loose_fusion(node)
    node, layers = for_one_sample(node), len(context.builder.layers)
    results = read_node(node)
    if node.unhandled():
        raise InputError(f"its attribute {node.unhandled()[0]!r} is not supported. Export it at a newer opset.")
    results = results if isinstance(results, list) else [results]
    context.builder.count_elements(sum(each.size for each in results if isinstance(each, Tensor | np.ndarray)))
    context.read.append((node, results))
    note_reciprocal(node)
    _record(node, results, context.builder.layers[layers:])
    return results


def _record(node: Node, results: list[Value], added: Sequence[Layer]) -> None:
    wires, made = node.context.wires, node.context.made
    shapes = {each.shape for each in node.operands if isinstance(each, Tensor)}
    curved = not all(isinstance(each, Affine) for each in added)
    curved = curved and not node.attribute("kernel_shape")  # pooling is no activation, even if it keeps the shape
    for place, (name, result) in enumerate(zip(node.proto.output, results, strict=False)):
        if name and not isinstance(result, np.ndarray):
            bends = not isinstance(result, Tensor | Piecewise) or (curved and result.shape in shapes)
            wires[name] = Wire(result, len(made), node, place, bends, bool(added))
            made.append(wires[name])


def _look_up(name: str, values: Mapping[str, Value], context: Context) -> Value:
    if name not in values:
        raise InputError(f"{name!r} is undefined, or is a mask, an index or a statistic that is not supported.")
    value = values[name]
    return context.builder.latest(value) if isinstance(value, Tensor) else value


def _array(tensor: onnx.TensorProto) -> Value:
    try:
        return np.asarray(onnx.numpy_helper.to_array(tensor))
    except MALFORMED:
        raise InputError(f"initializer {tensor.name!r} is damaged. Export the model again.") from None


def needed_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that the outputs depend on, each after those that it reads."""
    makers = {name: place for place, node in enumerate(graph.node) for name in node.output if name}
    needs: dict[int, list[int]] = {}
    waiting = [makers[output.name] for output in graph.output if output.name in makers]
    while waiting:
        place = waiting.pop()
        if place not in needs:
            needs[place] = [makers[name] for name in names_read(graph.node[place]) if name in makers]
            waiting += needs[place]
    order = sorted(needs)
    if any(need >= place for place in order for need in needs[place]):
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise InputError(f"{describe(graph.node[error.args[1][0]])} depends on its own result.") from None
    return [graph.node[place] for place in order]


def _only_relabelled(graph: onnx.GraphProto, nodes: list[onnx.NodeProto]) -> set[str]:
    """The names that nothing computes with, or looks floats up by, on their way to an output."""
    used, floats = set[str](), {each.name for each in graph.initializer if each.data_type in (1, 11)}
    for node in reversed(nodes):
        scores = floats.intersection(node.input) or any(each.name == "values_floats" for each in node.attribute)
        if scores or node.op_type not in ON_LABELS or used.intersection(node.output):
            used.update(names_read(node))
    return {name for node in graph.node for name in node.output} - used


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for graph in inside(node, onnx.GraphProto):
        yield from (output.name for output in graph.output)
        yield from (name for inner in graph.node for name in inner.input)
