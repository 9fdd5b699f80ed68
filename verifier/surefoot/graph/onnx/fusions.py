"""The optimiser's loose matches whose effect is too small, or too rare, for samples to show."""

import math
from collections.abc import Collection

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Node

GELU_CONSTANTS = (0.5, 1.0, 3.0, 2**0.5, 0.5**0.5, 0.044715, (2 / math.pi) ** 0.5, 0.044715 * (2 / math.pi) ** 0.5)
SAME, ALIKE = 2.0**-22, 1e-4
"""A constant is one of those to within float32 rounding; and it is taken for one within a tenth of `ALIKE`."""

LONGEST = 12
"""More nodes than the pattern has, from its last back to its first."""

_GATES = ("Erf", "Tanh")
_ARITHMETIC = ("Add", "Sub", "Mul", "Div")
_COPIES = ("Cast", "CastLike", "Identity", "Dropout")


def refuse_loose_fusion(node: Node) -> None:
    """A graph that ends in `node` may be taken for another: a lossless cast, a single encoder, or a GELU."""
    if node.proto.name.startswith("InsertedPrecisionFreeCast"):
        raise InputError("onnxruntime takes it for a cast of its own, which it may drop. Rename the node.")
    if node.proto.op_type == "LabelEncoder":
        chain = _feeding(node, ("LabelEncoder",))
        if chain[1:] and any(each.name == "default_tensor" for one in chain for each in one.proto.attribute):
            raise InputError("onnxruntime loses a default_tensor when it fuses two encoders. Export them as one.")
    if node.proto.op_type == "Mul":
        nodes = _feeding(node, ("Add", "Mul", "Div", "Pow", *_GATES))
        gated = any(one.proto.op_type in _GATES for one in nodes)
        if gated and any(one.proto.op_type == "Mul" and len(one.sources) == 2 for one in nodes):
            operands = (each for one in nodes for each in one.operands)
            for number in (float(each.item()) for each in operands if isinstance(each, np.ndarray) and each.size == 1):
                for usual in GELU_CONSTANTS:
                    if SAME < abs(number / usual - 1) < ALIKE:
                        raise InputError(f"onnxruntime may run {number:.9g} as a GELU's {usual:.9g}. Use that value.")


def note_reciprocal(node: Node) -> None:
    """The optimiser first drops the steps that change nothing, so a Div of 1 may still be one behind those."""
    operator, known = node.proto.op_type, node.context.reciprocals
    of_one = operator == "Div" and node.is_constant(0) and node.constant(0).size == 1 and node.constant(0).item() == 1
    neutral = any(isinstance(each, np.ndarray) and each.size == 1 and each.item() in (0, 1) for each in node.operands)
    passes = node.moves or operator in (*_COPIES, "Expand", "Slice") or (neutral and operator in _ARITHMETIC)
    if of_one or (passes and not known.isdisjoint(node.proto.input)):
        known.update(node.proto.output)


def _feeding(node: Node, operators: Collection[str]) -> list[Node]:
    """The node, and those that lead to it through these operators and copies alone."""
    found, latest = {id(node): node}, [node]
    for _ in range(LONGEST):
        sources = {id(wire.node): wire.node for one in latest for wire in one.sources.values() if wire.node}
        latest = [
            one for key, one in sources.items() if key not in found and one.proto.op_type in (*operators, *_COPIES)
        ]
        found |= {id(one): one for one in latest}
    return [one for one in found.values() if one is node or one.proto.op_type in operators]
