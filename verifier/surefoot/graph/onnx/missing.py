"""Which columns may be missing: those whose NaN reaches no output, and is met in one way wherever it goes."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.node import Context, Wire
from surefoot.graph.onnx.operators.arithmetic import imputing
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.tensor import Indices, Tensor


def missing_columns(context: Context, layout: Layout, outputs: Iterable[str]) -> dict[int, float | None]:
    """Each with the value that the graph imputes for it; or None, where the network's own layers take `MISSING`."""
    operators = {wire.node.proto.op_type for wire in context.made if wire.node}
    if not (context.views or any(each == "Imputer" or each.startswith("Tree") for each in operators)):
        return {}
    walk = _Walk()
    for wire in context.made:
        walk.step(wire)
    lost = walk.lost.union(*(walk.passed(context.wires[name]) for name in outputs if name in context.wires))
    return {at: walk.ways[at].pop() for at in layout.floats.tolist() if len(walk.ways[at]) == 1 and at not in lost}


class _Walk:
    """`held` has the columns whose NaN a wire may hold, and `copies` the column of each element that is one, or −1.

    A layer hands no NaN on as it came: a ReLU may drop it, and a zero weight keeps it. So then it is just held.
    """

    def __init__(self) -> None:
        self.held: dict[Wire, set[int]] = {}
        self.copies: dict[Wire, Indices] = {}
        self.ways: dict[int, set[float | None]] = defaultdict(set)
        self.lost: set[int] = set()

    def step(self, wire: Wire) -> None:
        assert wire.node
        node, operator = wire.node, wire.node.proto.op_type
        for source in wire.sources.values():
            if not source.node and source not in self.held:
                copied = source.value.copied_from() if isinstance(source.value, Tensor) else None
                self.held[source] = set(copied[1].tolist() if copied else ())
                self.copies.update({source: copied[1]} if copied else {})
        stays = isinstance(wire.value, Piecewise)
        held = set().union(*(self.held[each] if stays else self.passed(each) for each in wire.sources.values()))
        first = self.copies.get(wire.sources.get(0, wire))
        if isinstance(wire.value, Tensor) and node.moves:
            places, indices = node.moves[wire.place]
            parts = [self.copies.get(wire.sources.get(place, wire)) for place in places]
            if all(each is not None for each in parts):
                self.copies[wire] = np.concatenate([*parts, [-1]])[indices.ravel()]  # type: ignore[list-item]
        elif first is not None and isinstance(wire.value, Tensor) and operator in ("Identity", "Cast"):
            self.copies[wire] = first
        elif first is not None and isinstance(wire.value, Tensor) and operator == "Imputer":
            filling = np.broadcast_to(imputing(node, wire.value.shape)[1], wire.value.shape).ravel()
            for column, number in zip(first.tolist(), filling.tolist(), strict=True):
                self.ways[column].add(number)
            self.copies[wire] = np.full_like(first, -1)
        elif operator.startswith("TreeEnsemble"):  # a split on an input says where NaN goes
            unknown = set().union(*(self.passed(each) for each in node.origins if each.node))
            for column in held - unknown:
                self.ways[column].add(None)
            self.lost |= held if node in node.context.unsure_of_nan else set()
            held = unknown
        self.held[wire] = set(self.copies[wire].tolist()) - {-1} if wire in self.copies else held

    def passed(self, wire: Wire) -> set[int]:
        """What the wire holds once it has become layers. A table with a cell for NaN takes it in."""
        tensor = wire.value
        if not isinstance(tensor, Piecewise) or any(argument.source > 0 for argument in tensor.arguments):
            return self.held[wire]
        from surefoot.graph.onnx.piecewise.layers import takes_nan

        columns = [(block, argument) for _, block in tensor.parts for argument in block.grid if not argument.source]
        for block, argument in columns:
            if not takes_nan(block, argument):
                self.lost.add(argument.unit)
            elif argument.unit in self.held[wire]:
                self.ways[argument.unit].add(None)
        return set()
