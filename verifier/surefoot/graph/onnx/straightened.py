"""A rewrite that holds an activation is compared once more, with all activations taken out of both sides.

One that is off or saturated on every sample would hide a number that went astray before it, or just after it.
"""

from dataclasses import replace

import onnx

from surefoot.graph.onnx.node import Wire
from surefoot.graph.onnx.pieces import Comparisons
from surefoot.graph.onnx.stand_ins import Change
from surefoot.graph.onnx.tensor import Tensor

ACTIVATIONS = {"Relu", "LeakyRelu", "Clip", "Abs", "Sigmoid", "Tanh", "Elu", "Selu", "Softplus", "Gelu"}
ACTIVATIONS |= {"Erf", "Exp", "Log", "Sqrt", "Reciprocal", "Pow"}
STRAIGHT = {"BiasGelu": "Sum", "FastGelu": "Sum", "PRelu": "Mul", "Max": "Sum", "Min": "Sum"}
"""What takes the place of those that have several operands."""

EXPANDED = "_inlfunc_"
"""Starts the names inside an operator for which onnxruntime has no kernel, and runs its definition."""


def compare_straightened(change: Change, stand_in: onnx.ModelProto, rows: int, comparisons: Comparisons) -> None:
    """Not if either side spells an activation out; nor for steps, which are tried cell by cell."""
    spelt_out = any(name.startswith(EXPANDED) for node in change.nodes for name in node.input)
    if not spelt_out and all(map(_can_be_straight, change.piece.wires)):
        piece = replace(change.piece, model=_without_bends(change.piece.model))
        comparisons.compare(piece, _without_bends(stand_in).SerializeToString(), (False,), rows=rows)


def _can_be_straight(wire: Wire) -> bool:
    assert wire.node
    operator = wire.node.proto.op_type
    product = (operator == "Mul" and len(wire.sources) > 1) or (operator == "Div" and 1 in wire.sources)
    return not product and (isinstance(wire.value, Tensor) or operator == "Sigmoid")


def _without_bends(model: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for node in model.graph.node:
        if node.op_type in ACTIVATIONS or node.op_type in STRAIGHT:
            del node.input[len(node.input) if node.op_type in STRAIGHT else 1 :], node.attribute[:]
            node.op_type, node.domain = STRAIGHT.get(node.op_type, "Identity"), ""
        for attribute in [each for each in node.attribute if each.name.startswith("activation")]:
            node.attribute.remove(attribute)
        if node.op_type == "FusedGemm":
            node.op_type, node.domain = "Gemm", ""
    return model
