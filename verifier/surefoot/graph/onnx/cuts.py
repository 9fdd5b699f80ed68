"""Turns comparisons of the file's tensors into the exact splits of a `Forest`.

A file rounds an input to float32, perhaps scales it, and only then compares it. Each of those steps is correctly
rounded and keeps or reverses the order, so the comparison turns at one float64 of the input, which bisection finds.
A value that is computed in any other way is compared as it is, with its float cover.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from surefoot.graph.file import MISSING
from surefoot.graph.forest import Forest, Ints
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.node import Node, Wire
from surefoot.graph.onnx.tensor import Tensor, joined, take, value

PRESENT = float(np.nextafter(MISSING, 0))
"""The least number that is not missing."""

_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}

_Step: TypeAlias = Callable[[NDArray[Any], Ints], NDArray[Any]]
"""What a node makes of some numbers, each at a given element of its result."""


@dataclass(frozen=True, eq=False)
class _Trail:
    """The compared `units` are what the `steps` make of the `elements` of `origin`. A step has its own elements.

    `passed` are the nodes of the steps.
    """

    units: Ints
    origin: Wire
    elements: Ints
    steps: tuple[tuple[_Step, Ints], ...] = ()
    passed: tuple[Node, ...] = ()

    def chosen(self, which: NDArray[Any]) -> "_Trail":
        steps = tuple((step, elements[which]) for step, elements in self.steps)
        return _Trail(self.units[which], self.origin, self.elements[which], steps, self.passed)

    def __call__(self, numbers: Floats) -> Floats:
        kind = _tensor(self.origin).dtype
        result = numbers.astype(kind) if kind.kind == "f" else numbers
        for step, elements in self.steps:
            result = step(result, elements)
        return result.astype(np.float64)


def forest_tensor(node: Node, trees: Forest, nan_above: NDArray[np.bool_], dtype: np.dtype[Any]) -> Tensor:
    """The result of `trees`, whose units are the elements of the node's operand; its source is ignored.

    Its splits compare those elements as the file holds them. A NaN goes to the second child where `nan_above`.
    Every number is below a threshold that is NaN.
    """
    builder, wire = node.builder, node.sources[0]
    unit, threshold, children = np.zeros_like(trees.unit), trees.threshold.copy(), trees.children.copy()
    guarded, parts, codes = np.zeros(trees.splits, dtype=bool), list[Tensor](), {}
    for trail in _followed(_Trail(trees.units, wire, trees.units), wire):
        origin, first = _tensor(trail.origin), sum(part.size for part in parts)
        node.origins.append(trail.origin)
        node.absorbed.update(name for each in trail.passed for name in each.proto.input)
        at = np.flatnonzero(np.isin(trees.unit, trail.units, kind="table"))
        place = np.searchsorted(trail.units, trees.unit[at])
        unit[at] = first + place
        threshold[at], falling, of_nan = _turns(trail, place, trees.threshold[at])
        children[at[falling]] = children[at[falling], ::-1]
        if trail.origin.node is None and origin.dtype.kind == "f":
            guarded[at] = np.where(np.isnan(of_nan), nan_above[at], of_nan >= trees.threshold[at]) != falling
        exact = replace(origin, roundings=0) if trail.origin.node is None else builder.exact(origin)
        parts.append(take(exact, trail.elements))
        for row, source, numbers in _categories(parts[-1]):
            codes[first + row] = sum(part.size for part in parts) + np.arange(len(numbers)), numbers
            parts.append(value(source, numbers.shape, origin.dtype))
    forest = _guarded(replace(trees, unit=unit, threshold=threshold, children=children), np.flatnonzero(guarded))
    parts = parts or [_tensor(wire)]
    read = builder.stored(joined(parts, np.arange(sum(part.size for part in parts)))).terms[0][0]
    builder.layers.append(replace(forest.on_categories(codes), source=read))
    return value(len(builder.layers), (1, len(trees.bias)), dtype)


def _tensor(wire: Wire) -> Tensor:
    if isinstance(wire.value, Tensor):
        return wire.value
    assert wire.node
    return wire.node.context.numbers(wire.value)


def _followed(trail: _Trail, end: Wire) -> Iterator[_Trail]:
    """The trail back to values that no rounding blurs. What has no such origin is read at the `end` itself."""
    waiting = [trail]
    while waiting:
        trail = waiting.pop()
        wire, node = trail.origin, trail.origin.node
        if not len(trail.units):
            continue
        plain = all(isinstance(each.value, Tensor) for each in (wire, *wire.sources.values()))
        if node and node.moves and isinstance(wire.value, Tensor) and _moves_only(wire, node):
            waiting += _moved(trail, node)
        elif plain and node and len(wire.sources) == 1 and (step := _step(node, _tensor(wire))):
            [source] = wire.sources.values()
            elements = np.broadcast_to(_tensor(source).indices, _tensor(wire).shape).ravel()[trail.elements]
            steps = (step, trail.elements), *trail.steps
            waiting.append(_Trail(trail.units, source, elements, steps, (node, *trail.passed)))
        elif node is None or not _tensor(wire).roundings:
            yield trail
        else:
            yield _Trail(trail.units, end, trail.units)


def _moves_only(wire: Wire, node: Node) -> bool:
    """Whether all that the node moves depends on the input."""
    places, indices = node.moves[wire.place]
    return list(places) == list(node.sources) and bool(np.all(indices >= 0))


def _moved(trail: _Trail, node: Node) -> Iterator[_Trail]:
    elements, start = node.moves[trail.origin.place][1].ravel()[trail.elements], 0
    for source in node.sources.values():
        inside = (start <= elements) & (elements < start + _tensor(source).size)
        yield replace(trail.chosen(inside), origin=source, elements=elements[inside] - start)
        start += _tensor(source).size


def _step(node: Node, result: Tensor) -> _Step | None:
    """The node's own arithmetic, if it is monotone in each element."""

    def flat(constant: Any, dtype: Any = np.float32) -> NDArray[Any]:
        return np.broadcast_to(np.asarray(constant, dtype), result.shape).ravel()

    operator, floats = node.proto.op_type, result.dtype.kind == "f"
    if operator in ("Cast", "Identity") and floats:
        return lambda numbers, _: numbers.astype(result.dtype)
    if operator == "Neg":
        return lambda numbers, _: -numbers
    if operator == "Scaler" and node.numbers(0).dtype.kind == "f":
        offset, scale = flat(node.attribute("offset", 0)), flat(node.attribute("scale", 1))
        return (lambda numbers, at: ((numbers - offset[at]) * scale[at]).astype(np.float32)) if scale.all() else None
    if operator == "Imputer" and floats and np.isnan(node.attribute("replaced_value_float", 0.0)):
        filling = flat(node.attribute("imputed_value_floats"))
        return lambda numbers, at: np.where(np.isnan(numbers), filling[at], numbers)
    if operator in _ARITHMETIC and floats and not (node.may_divide or (operator == "Div" and node.is_constant(0))):
        order, apply = -1 if node.is_constant(0) else 1, _ARITHMETIC[operator]
        other = flat(node.constant(int(order > 0)), result.dtype)
        if other.all() or operator != "Mul":
            return lambda numbers, at: apply(*(numbers, other[at])[::order])
    return None


def _turns(trail: _Trail, place: Ints, thresholds: Floats) -> tuple[Floats, NDArray[np.bool_], Floats]:
    """For each trail[place] < threshold: the least origin that turns it, whether to true; and NaN's image."""
    levels, level = np.unique(thresholds, return_inverse=True)
    pairs, pair = np.unique(place * len(levels) + level, return_inverse=True)
    image, limits = trail.chosen(pairs // len(levels)), levels[pairs % len(levels)]
    ends = -np.inf if trail.origin.node else MISSING, np.inf
    low, high = (np.full(len(pairs), _rank(np.array(end).view(np.int64))) for end in ends)
    falling = image(np.full(len(pairs), np.inf)) < image(np.full(len(pairs), -np.inf))
    for _ in range(64):
        middle = np.maximum(low + 1, (low >> 1) + (high >> 1) + (low & high & 1))
        turned = (image(_rank(middle).view(np.float64)) >= limits) != falling
        low, high = np.where(turned | (middle == high), low, middle), np.where(turned, middle, high)
    return _rank(high).view(np.float64)[pair] + 0.0, falling[pair], image(np.full(len(pairs), np.nan))[pair]


def _rank(bits: Ints) -> Ints:
    """Between the bits of floats and whole numbers in the same order, either way."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def _guarded(forest: Forest, at: Ints) -> Forest:
    """A missing value lies below every threshold. Where it must go above, a split in front sends it there."""
    forest, moved = forest.extended(forest.unit[at], forest.threshold[at]), forest.splits + np.arange(len(at))
    forest.children[moved] = forest.children[at]
    forest.children[at], forest.threshold[at] = np.c_[forest.children[at, 1], moved], PRESENT
    return forest


def _categories(tensor: Tensor) -> Iterator[tuple[int, int, Floats]]:
    """Each element that is a number for every value of one category: its place, the one-hot source, the numbers."""
    terms = [(source, sparse.csr_array(weights)) for source, weights in tensor.terms]
    alone = sum(np.diff(weights.indptr) > 0 for _, weights in terms) == 1
    for source, weights in terms:
        for row in np.flatnonzero(alone & (np.diff(weights.indptr) > 0)) if source < 0 else ():
            numbers = weights[[row]].toarray()[0]
            if tensor.bias[row] or numbers[numbers != 0].tolist() != [1]:
                yield int(row), source, numbers + tensor.bias[row]
