"""The optimiser's loose matches whose effect is too small, or too rare, for samples to show."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Context, Node, Wire, describe
from surefoot.graph.onnx.tensor import Tensor
from surefoot.graph.onnx.values import Constant

GELU_CONSTANTS = (0.5, 1.0, 3.0, 2**0.5, 0.5**0.5, 0.044715, (2 / math.pi) ** 0.5, 0.044715 * (2 / math.pi) ** 0.5)
SAME, ALIKE = 2.0**-22, 1e-4
"""A constant is one of those to within float32 rounding; and it is taken for one within a tenth of `ALIKE`."""

_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_COPIES = ("Cast", "CastLike", "Identity", "Dropout")


def refuse_loose_fusion(node: Node) -> None:
    """A graph that ends in `node` may be taken for another: a lossless cast, or a single encoder."""
    if node.proto.name.startswith("InsertedPrecisionFreeCast"):
        raise InputError("onnxruntime takes it for a cast of its own, which it may drop. Rename the node.")
    if node.proto.op_type == "LabelEncoder":
        chain = [node, *_encoders_before(node)]
        if chain[1:] and any(each.name == "default_tensor" for one in chain for each in one.proto.attribute):
            raise InputError("onnxruntime loses a default_tensor when it fuses two encoders. Export them as one.")


def refuse_loose_gelu(constants: Iterable[Constant]) -> None:
    """For those of the nodes that the optimiser has made into a GELU."""
    for number in (float(each.item()) for each in constants if each.size == 1 and each.dtype.kind == "f"):
        for usual in GELU_CONSTANTS:
            if SAME < abs(number / usual - 1) < ALIKE:
                raise InputError(f"onnxruntime may run {number:.9g} as a GELU's {usual:.9g}. Use that value.")


def note_reciprocal(node: Node) -> None:
    """The optimiser first drops the steps that change nothing, so a Div of 1 may still be one behind those."""
    operator, known = node.proto.op_type, node.context.reciprocals
    of_one = operator == "Div" and node.is_constant(0) and node.constant(0).size == 1 and node.constant(0).item() == 1
    if of_one or (_may_be_dropped(node) and not known.isdisjoint(node.proto.input)):
        known.update(node.proto.output)


def movable_factors(node: Node) -> tuple[float, int]:
    """The optimiser may apply the scalar factors just before a MatMul after it, as one.

    Returns how far from 1 they multiply, and how many they are.
    """
    stretch, count = 1.0, 0
    while len(node.sources) == 1 and (maker := next(iter(node.sources.values())).node):
        scalars = [abs(each.item()) for each in maker.operands if isinstance(each, np.ndarray) and each.size == 1]
        if maker.proto.op_type in ("Mul", "Div") and scalars:
            stretch *= max(scalars[0], 1 / scalars[0]) if scalars[0] else 1
            count += 1
        elif not _may_be_dropped(maker):
            break
        node = maker
    return stretch, count


def refuse_dead_ends(context: Context, outputs: Iterable[str]) -> None:
    """A tensor that two nodes read is rounded on its own; unless one is dropped, as when only its shape is used."""
    live = {context.wires[name] for name in outputs if name in context.wires}
    for wire in reversed(context.made):
        if wire in live and wire.node:
            live.update(each for at, each in wire.sources.items() if (wire.node.proto.op_type, at) != ("CastLike", 1))
    needed = {wire.node for wire in live}
    rounding = {wire.value for wire in live if isinstance(wire.value, Tensor) and wire.value.roundings}
    aside = set[Wire]()
    for wire in (each for each in context.made if each.node not in needed):
        if any(each.value in rounding or each in aside for each in wire.sources.values()):
            aside.add(wire)
        if wire.node and wire in aside and wire.adds_layers:
            raise InputError(f"{describe(wire.node.proto)}: its numbers reach no output. Export the model without it.")


def _encoders_before(node: Node) -> Iterator[Node]:
    """Those that lead to the node through steps which the optimiser may drop."""
    while len(node.sources) == 1 and (maker := next(iter(node.sources.values())).node):
        if maker.proto.op_type == "LabelEncoder":
            yield maker
        elif not _may_be_dropped(maker):
            return
        node = maker


def _may_be_dropped(node: Node) -> bool:
    operator = node.proto.op_type
    neutral = any(isinstance(each, np.ndarray) and each.size == 1 and each.item() in (0, 1) for each in node.operands)
    return bool(node.moves) or operator in (*_COPIES, "Expand", "Slice") or (neutral and operator in _ARITHMETIC)
