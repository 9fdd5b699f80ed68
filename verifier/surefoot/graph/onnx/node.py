"""One node of the graph, as an operator's reader sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.runtime import run_node
from surefoot.graph.onnx.tensor import Indices, Tensor, constant
from surefoot.graph.onnx.values import Constant, Scores, Total, Value

STANDARD_DOMAINS = ("", "ai.onnx")


@dataclass(frozen=True, eq=False)
class Context:
    """What all nodes share. The graph is read for one sample, though the file may fix a larger `batch`.

    If it `drifts`, it stands for every file with weights near its own.
    `wires` holds, by name, all that depends on the input; and `made` those of them that nodes gave, in order.
    `read` has every node with its results, constant or not.
    `views` has the piecewise form of wires that were read again, and `layered` the layers' form of other values than
    tensors. `labels` are the names that could hold a label, and `reciprocals` those that could hold a Div of 1.
    On the nodes that are `unsure_of_nan`, onnxruntime and the ONNX specification send a NaN different ways.
    """

    model: onnx.ModelProto
    builder: Builder
    batch: int
    drifts: bool = False
    wires: dict[str, "Wire"] = field(default_factory=dict)
    made: list["Wire"] = field(default_factory=list)
    read: list[tuple["Node", list[Value]]] = field(default_factory=list)
    views: dict["Wire", Piecewise | None] = field(default_factory=dict)
    layered: dict[Value, Tensor] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)
    reciprocals: set[str] = field(default_factory=set)
    unsure_of_nan: set["Node"] = field(default_factory=set)

    def numbers(self, value: Value) -> Tensor:
        """A value that depends on the input, as an expression over layers."""
        if isinstance(value, Piecewise) and value not in self.layered:
            from surefoot.graph.onnx.piecewise.layers import as_tensor

            self.layered[value] = as_tensor(self.builder, value)
        if isinstance(value, Scores | Total) and value not in self.layered:
            from surefoot.graph.onnx.mixtures import inner_scores

            self.layered[value] = inner_scores(self.builder, value, self.drifts)
        if not isinstance(tensor := self.layered.get(value, value), Tensor):
            raise InputError("it computes with text or a label. Text works through an encoder, and votes as soft ones.")
        return tensor if tensor is value else self.builder.latest(tensor)


@dataclass(frozen=True, eq=False)
class Node:
    """An operand is None where the file leaves it out. An attribute that no reader asks for gets the node refused.

    `sources` are the wires of the operands that are no constants. A node that only moves numbers has `moves` for each
    result: the places of the operands that hold them, and the indices into those, laid end to end. Trees have
    `origins`: the wires, further back, that their splits were moved to; and have `absorbed` the operands on the way.
    """

    proto: onnx.NodeProto
    operands: tuple[Value | None, ...]
    context: Context
    sources: Mapping[int, "Wire"]
    moves: list[tuple[Sequence[int], Indices]] = field(default_factory=list)
    origins: list["Wire"] = field(default_factory=list)
    absorbed: set[str] = field(default_factory=set)
    _asked: set[str] = field(default_factory=set)

    @property
    def builder(self) -> Builder:
        return self.context.builder

    @property
    def opset(self) -> int:
        return next(each.version for each in self.context.model.opset_import if each.domain in STANDARD_DOMAINS)

    @property
    def may_divide(self) -> bool:
        """Whether this is a product with 1 / c, which onnxruntime may run as a division by c."""
        return self.proto.op_type == "Mul" and not self.context.reciprocals.isdisjoint(self.proto.input)

    def attribute(self, name: str, default: Any = None) -> Any:
        self._asked.add(name)
        for attribute in self.proto.attribute:
            if attribute.name == name:
                return _decoded(onnx.helper.get_attribute_value(attribute))
        return default

    def choice(self, name: str, *handled: Any) -> Any:
        """An attribute that must have one of the `handled` values, of which the first is its default."""
        chosen = self.attribute(name, handled[0])
        if chosen not in handled:
            raise InputError(f"{name} = {chosen!r} is not supported, only {' or '.join(map(repr, handled))}.")
        return chosen

    def ignore(self, *names: str) -> None:
        """Accept attributes that cannot change the result."""
        self._asked.update(names)

    def unhandled(self) -> list[str]:
        return [attribute.name for attribute in self.proto.attribute if attribute.name not in self._asked]

    def operand(self, place: int) -> Value | None:
        return self.operands[place] if place < len(self.operands) else None

    def is_constant(self, place: int) -> bool:
        return isinstance(self.operand(place), np.ndarray)

    def constant(self, place: int) -> Constant:
        operand = self.operand(place)
        if operand is None:
            raise InputError(f"its input {place + 1} is missing. Export the model again.")
        if not isinstance(operand, np.ndarray):
            raise InputError(
                f"its input {self.proto.input[place]!r} must be a constant, but depends on the model's input. "
                "Weights, shapes and axes must be the same for everybody."
            )
        return operand

    def axes(self) -> list[int]:
        """Those of a reduction: an attribute in older opsets, and the second operand in newer ones."""
        return list(self.attribute("axes", []) if self.operand(1) is None else self.constant(1).tolist())

    def weights(self, place: int) -> Floats:
        return _finite(self.constant(place), self.proto.input[place])

    def listed_weights(self, name: str, default: Sequence[float] = ()) -> Floats:
        return _finite(np.array(self.attribute(name, default)), name)

    def numbers(self, place: int) -> Tensor:
        """An operand that holds numbers of any type, constant or not."""
        if place in self.sources and (operand := self.operand(place)) is not None:
            return self.context.numbers(operand)
        self.weights(place)
        return constant(self.constant(place))

    def tensor(self, place: int) -> Tensor:
        """An operand that holds floating-point numbers, constant or not."""
        tensor = self.numbers(place)
        if tensor.dtype not in (np.float32, np.float64):
            raise InputError(f"arithmetic in {tensor.dtype} is not supported. Cast to float32 or float64 first.")
        return tensor

    def run(self, operands: Sequence[Constant | None]) -> list[Constant]:
        """What onnxruntime makes of this node on other operands. It checks the attributes itself."""
        self.ignore(*self.unhandled())
        return run_node(self.proto, operands, self.context.model)


@dataclass(frozen=True, eq=False)
class Wire:
    """An input of the graph, or the result at `place` of a `node`.

    A node `bends` if it is an activation or a head, which can hide a change in its operand.
    """

    value: Value
    number: int = -1
    node: Node | None = None
    place: int = 0
    bends: bool = False
    adds_layers: bool = False

    @property
    def sources(self) -> Mapping[int, "Wire"]:
        return self.node.sources if self.node else {}


Reader: TypeAlias = Callable[[Node], Value | list[Value]]


def describe(proto: onnx.NodeProto) -> str:
    name, operator = proto.name or next(iter(proto.output), ""), str(proto.op_type)
    operator = operator if operator.isidentifier() else repr(operator)
    return f"node {name[:200]!r} ({operator[:200]})"


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value


def _finite(array: Constant, name: str) -> Floats:
    numbers = array.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise InputError(f"{name!r} holds NaN or infinite weights. Train or export the model again.")
    return numbers
