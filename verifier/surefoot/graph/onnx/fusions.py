"""Refuses graphs that only resemble a GELU or a normalisation, since onnxruntime runs them as the real thing."""

import math
from collections.abc import Collection

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Node

GELU_CONSTANTS = (0.5, 1.0, 3.0, 2**0.5, 0.5**0.5, 0.044715, (2 / math.pi) ** 0.5, 0.044715 * (2 / math.pi) ** 0.5)
SAME, ALIKE = 2.0**-22, 1e-4
"""A constant is one of those to within float32 rounding; and it is taken for one within a tenth of `ALIKE`."""

LONGEST = 12
"""More nodes than either pattern has, from its last back to its first."""

_GATES = ("Erf", "Tanh")


def refuse_loose_fusion(node: Node) -> None:
    """`node` may be the end of such a pattern."""
    if node.proto.op_type == "Sqrt":
        for mean in _feeding(node, ("Add", "ReduceMean")):
            for power in _feeding(mean, ("Pow",))[1:] if mean.proto.op_type == "ReduceMean" else ():
                if not (power.is_constant(1) and np.all(power.constant(1) == 2)):
                    raise InputError("onnxruntime may run the Pow before this mean as a square. Use the exponent 2.")
    elif node.proto.op_type == "Mul":
        nodes = _feeding(node, ("Add", "Mul", "Div", "Pow", *_GATES))
        gated = any(one.proto.op_type in _GATES for one in nodes)
        if gated and any(one.proto.op_type == "Mul" and len(one.sources) == 2 for one in nodes):
            operands = (each for one in nodes for each in one.operands)
            for number in (float(each.item()) for each in operands if isinstance(each, np.ndarray) and each.size == 1):
                for usual in GELU_CONSTANTS:
                    if SAME < abs(number / usual - 1) < ALIKE:
                        raise InputError(f"onnxruntime may run {number:.9g} as a GELU's {usual:.9g}. Use that value.")


def _feeding(node: Node, operators: Collection[str]) -> list[Node]:
    """The node, and those that lead to it through these operators and copies alone."""
    found, latest = {id(node): node}, [node]
    for _ in range(LONGEST):
        sources = {id(wire.node): wire.node for one in latest for wire in one.sources.values() if wire.node}
        kept = (*operators, "Cast", "Identity", "Dropout")
        latest = [one for key, one in sources.items() if key not in found and one.proto.op_type in kept]
        found |= {id(one): one for one in latest}
    return [one for one in found.values() if one is node or one.proto.op_type in operators]
