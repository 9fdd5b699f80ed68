"""The least and the greatest number of a tensor, roughly. They show what an output means; no bound rests on them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from surefoot.graph.curves import Smooth
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats, Network
from surefoot.graph.onnx.node import Context, Node, Wire
from surefoot.graph.onnx.operators.arithmetic import scaling
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.values import Scores

WIDE = 1e30
ANY = np.array([-WIDE, WIDE])

_COMBINED: dict[str, np.ufunc] = {
    "Add": np.add,
    "Sum": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
}
_OF_POSITIVES: dict[str, np.ufunc] = {"Sqrt": np.sqrt, "Log": np.log, "Relu": np.positive}
_WITHIN = ("Identity", "Dropout", "Cast", "CastLike", "ZipMap", "ReduceMean", "ReduceMax", "ReduceMin")
_BOUNDED = {"sigmoid": (0.0, 1.0), "tanh": (-1.0, 1.0), "erf": (-1.0, 1.0)}


def range_by_nodes(context: Context, name: str) -> Floats:
    ranges = dict[Wire, Floats]()
    for wire in context.made:
        ranges[wire] = _range(wire, ranges).clip(*ANY)
    return ranges.get(context.wires[name], ANY) if name in context.wires else ANY


def holds_probabilities(wire: Wire) -> bool:
    if isinstance(wire.value, Scores) and wire.value.head != "none":
        return True
    if not wire.node or wire.node.proto.op_type != "TreeEnsembleClassifier" or not wire.place:
        return False
    return min(wire.node.attribute("class_weights", [-1.0])) >= 0


def _range(wire: Wire, ranges: dict[Wire, Floats]) -> Floats:
    """The least and the greatest of all its numbers."""
    node, value = wire.node, wire.value
    assert node
    if holds_probabilities(wire):
        return np.array([-WIDE, 0.0] if isinstance(value, Scores) and value.head == "log_softmax" else [0.0, 1.0])
    if isinstance(value, Piecewise) and value.is_steps:
        levels = [block.level[~block.wild] for _, block in value.parts if value.dtype != object]
        return _hull(*levels) if any(each.size for each in levels) else ANY

    def operand(place: int) -> Floats:
        if place in node.sources:
            return ranges.get(node.sources[place], ANY)
        return _hull(node.constant(place)) if node.is_constant(place) else ANY

    if node.moves:
        places, indices = node.moves[wire.place]
        return _hull(*map(operand, places), *[np.zeros(1)] * bool(np.any(indices < 0)))
    return _computed_range(node, [operand(place) for place in range(len(node.operands))])


def _computed_range(node: Node, operands: Sequence[Floats]) -> Floats:
    operator, first = node.proto.op_type, operands[0]
    if operator in _WITHIN:
        return first
    if operator in _COMBINED:
        return reduce(lambda one, other: _hull(_COMBINED[operator].outer(one, other)), operands)
    if operator in _OF_POSITIVES:
        return _hull(_OF_POSITIVES[operator](np.maximum(first, 0)))
    if operator in ("Neg", "Exp"):
        return -first[::-1] if operator == "Neg" else np.exp(first)
    if operator.lower() in _BOUNDED:
        return np.array(_BOUNDED[operator.lower()])
    if operator == "Reciprocal" and first[0] > 0:
        return 1 / first[::-1]
    if operator == "Softplus":
        return np.logaddexp(first, 0)
    if operator == "Div" and operands[1][0] >= 0:
        return _hull(np.divide.outer(first, operands[1]))
    if operator == "Pow" and first[0] >= 0:
        return _hull(np.power.outer(first, operands[1]))
    if operator == "Abs":
        return _hull(np.abs([*first, np.clip(0, *first)]))
    if operator == "Mean":
        return np.mean(operands, axis=0)
    if operator == "Where":
        return _hull(*operands[1:])
    if operator == "Clip":
        given = (*operands, ANY, ANY)
        lowest, highest = node.attribute("min", given[1][0]), node.attribute("max", given[2][1])
        return np.minimum(np.maximum(first, lowest), highest)
    if operator == "Scaler":
        offset, scale = scaling(node, getattr(node.operand(0), "shape", ()))
        return _hull(*((end - offset) * scale for end in first))
    return _summed_range(node, operands)


def _summed_range(node: Node, operands: Sequence[Floats]) -> Floats:
    """Of a vote, whose weights have one sign."""
    operator = node.proto.op_type
    if operator == "ReduceSum" and node.axes():
        shape = getattr(node.operand(0), "shape", ())
        return operands[0] * np.prod([shape[axis] for axis in node.axes()])
    if operator not in ("MatMul", "Gemm") or not node.is_constant(1):
        return ANY
    weights = node.constant(1) * node.attribute("alpha", 1.0)
    if weights.min() < 0:
        return ANY
    totals = weights.sum(axis=-1 if node.attribute("transB") or weights.ndim == 1 else -2)
    bias = operands[2] * node.attribute("beta", 1.0) if node.operand(2) is not None else np.zeros(2)
    return _hull(np.multiply.outer(operands[0], totals)) + _hull(bias)


def _hull(*arrays: Floats) -> Floats:
    numbers = np.concatenate([np.ravel(each) for each in arrays])
    if not numbers.size or numbers.dtype.kind not in "fiub":
        return ANY
    return np.array([np.nanmin(numbers), np.nanmax(numbers)], dtype=np.float64) if np.any(numbers == numbers) else ANY


def range_by_layers(network: Network) -> Floats:
    """Of the outputs. This sees through any sum of sigmoids or of trees, but not through a Clip."""
    ranges = [np.outer(ANY, np.ones(network.inputs))]
    for layer, size in zip(network.layers, network.sizes[1:], strict=True):
        if isinstance(layer, Affine):
            middle = layer.bias + sum(weights @ ranges[source].mean(axis=0) for source, weights in layer.terms)
            reach = sum(abs(weights) @ np.ptp(ranges[source], axis=0) / 2 for source, weights in layer.terms)
            ranges.append(np.array([middle - reach, middle + reach]))
        elif isinstance(layer, Forest):
            ranges.append(_range_of_trees(layer))
        else:
            ends = _BOUNDED.get(layer.name, ANY) if isinstance(layer, Smooth) else ANY
            ranges.append(np.outer(ends, np.ones(size)))
    return _hull(ranges[-1])


def _range_of_trees(forest: Forest) -> Floats:
    nodes = np.append(forest.children.ravel(), forest.roots)
    trees = np.append(forest.places[1].repeat(2), np.arange(len(forest.roots)))[nodes >= forest.splits]
    ends = np.multiply.outer([np.inf, -np.inf], np.ones((len(forest.roots), len(forest.bias))))
    for pick, end in zip((np.minimum, np.maximum), ends, strict=True):
        pick.at(end, trees, forest.leaves[nodes[nodes >= forest.splits] - forest.splits])
    return forest.bias + ends.sum(axis=1)
