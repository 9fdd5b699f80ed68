"""One node of the graph, as an operator's reader sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import onnx

from surefoot.errors import InputError
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.runtime import run_node
from surefoot.graph.onnx.tensor import Tensor, constant, take
from surefoot.graph.onnx.values import Codes, Constant, IsMissing, Label, Scores, Total, Value

STANDARD_DOMAINS = ("", "ai.onnx")


@dataclass(frozen=True, eq=False)
class Context:
    """What all nodes share. The graph is read for one sample, though the file may fix a larger `batch`.

    `wires` holds, by name, all that depends on the input; and `made` those of them that nodes gave, in order.
    """

    model: onnx.ModelProto
    builder: Builder
    batch: int
    wires: dict[str, "Wire"] = field(default_factory=dict)
    made: list["Wire"] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Node:
    """An operand is None where the file leaves it out. An attribute that no reader asks for gets the node refused."""

    proto: onnx.NodeProto
    operands: tuple[Value | None, ...]
    context: Context
    _asked: set[str] = field(default_factory=set)

    @property
    def builder(self) -> Builder:
        return self.context.builder

    @property
    def opset(self) -> int:
        return next(each.version for each in self.context.model.opset_import if each.domain in STANDARD_DOMAINS)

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
                "Only piecewise linear networks are supported."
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
        operand = self.operand(place)
        if isinstance(operand, Tensor):
            return operand
        plain = isinstance(operand, Scores) and not operand.normalised and operand.layout.min() >= 0
        if plain and isinstance(operand, Scores) and operand.head == "sigmoid":
            return take(self.builder.curve(self.builder.latest(operand.logits), "sigmoid"), operand.layout)
        if isinstance(operand, Scores | Total):
            raise misplaced_head(operand if isinstance(operand, Scores) else operand.scores)
        if isinstance(operand, Codes | IsMissing | Label):
            raise InputError("it computes with text, a label or a number cut to a whole one, which is not supported.")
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
    """An input of the graph, or the result at `place` of a `node`, whose operands came by the wires `sources`.

    A node `bends` if it is an activation or a head, which can hide a change in its operand.
    """

    value: Value
    number: int = -1
    node: Node | None = None
    place: int = 0
    sources: Mapping[int, "Wire"] = field(default_factory=dict)
    bends: bool = False


Reader: TypeAlias = Callable[[Node], Value | list[Value]]


def describe(proto: onnx.NodeProto) -> str:
    name, operator = proto.name or next(iter(proto.output), ""), str(proto.op_type)
    operator = operator if operator.isidentifier() else repr(operator)
    return f"node {name[:200]!r} ({operator[:200]})"


def misplaced_head(scores: Scores) -> InputError:
    return InputError(
        f"it computes with the result of {scores.origin}, which is not piecewise linear and so is supported only as "
        "the last step. Use ReLU in hidden layers."
    )


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(each) for each in value]
    return value.decode() if isinstance(value, bytes) else value


def _finite(array: Constant, name: str) -> Floats:
    numbers = array.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise InputError(f"{name!r} holds NaN or infinite weights. Train or export the model again.")
    return numbers
