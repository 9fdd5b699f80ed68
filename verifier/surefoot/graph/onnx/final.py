"""The last steps of an output, which may only keep the order of its scores."""

import math
from dataclasses import replace

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.onnx.node import Context, Node, Wire, describe
from surefoot.graph.onnx.operators.heads import RESHAPES
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.tensor import Tensor, constant, exact_sum, times
from surefoot.graph.onnx.values import Label, Scores, Total, Value, as_scores

AT_ZERO = {"Exp": 1.0, "Softplus": math.log(2), "Erf": 0.0}
"""Rising curves, with what each makes of a logit of 0. They stay in the network, and the cut moves there."""

MOST_ROUNDINGS = 4
"""That scaling a probability may add to it. They fit beside a kernel's own error within that of a head."""


def undressed(context: Context, name: str, value: Value) -> Value:
    """An output as scores under a head, times a gain and plus a shift; if it is that."""
    if isinstance(value, Label):
        scores = undressed(context, value.scores_name, value.scores) if value.scores.head == "none" else value.scores
        return replace(value, scores=scores) if isinstance(scores, Scores) else value
    if isinstance(value, Piecewise | Total):
        value = context.numbers(value)
    if not isinstance(value, Tensor | Scores) or as_scores(value).head != "none" or name not in context.wires:
        return value
    wire, steps, own = context.wires[name], list[tuple[float, float]](), as_scores(value)
    while (
        wire.node and not (isinstance(wire.value, Scores) and wire.value.head != "none") and (last := _steps(wire.node))
    ):
        steps += reversed(last)
        [wire] = wire.sources.values()
    scores, operator = wire.value, wire.node.proto.op_type if wire.node else ""
    if wire.node and operator == "Tanh":  # tanh(z) = 2σ(2z) − 1
        doubled = as_scores(times(wire.node.tensor(0), 2.0))
        scores = replace(doubled, head="sigmoid", origin=describe(wire.node.proto), gain=2.0, shift=-1.0)
    if not isinstance(scores, Scores) or scores.head == "none":
        cut = _cut(wire) if own.layout.size == 1 else None
        for factor, summand in reversed(steps):
            cut = None if cut is None else cut * factor + summand
        if cut is None:
            return value
        logits = exact_sum(own.logits, constant(np.array(-cut))) if cut else own.logits
        return replace(own, logits=logits, shift=cut, curved=True)
    gain, shift, roundings = scores.gain, scores.shift, 0.0
    for factor, summand in reversed(steps):
        gain, shift = gain * factor, shift * factor + summand
        roundings += (abs(factor) != 1 or summand != 0) * max(abs(shift), abs(gain + shift)) / abs(gain)
        roundings += 0 if 2.0**-24 < abs(gain) < 2.0**24 and not (scores.shares and shift) else math.inf
    if (gain, shift) != (1, 0) and (scores.head == "log_softmax" or (gain < 0 and scores.head != "sigmoid")):
        return value
    if not roundings <= MOST_ROUNDINGS or (gain < 0 and scores.normalised):
        raise InputError(f"output {name!r} scales {scores.origin} so that rounding blurs it. Export it unscaled.")
    layout, shift = (scores.layout, shift) if gain > 0 else (~scores.layout, shift + gain)
    return replace(scores, layout=layout.reshape(own.shape), keys=own.keys, gain=abs(gain), shift=shift)


def _steps(node: Node) -> list[tuple[float, float]]:
    """The factors and summands of a node that treats all its numbers alike, and leaves them in order; else none."""
    operator = node.proto.op_type
    if len(node.sources) != 1:
        return []
    if operator in (*RESHAPES, "ZipMap") or (operator == "Sum" and len(node.operands) == 1):
        return [(1.0, 0.0)]
    if operator == "Cast":
        return [(1.0, 0.0)] if node.attribute("to") in (1, 11) else []
    if operator == "Scaler":
        offsets, scales = set(node.attribute("offset", [0.0])), set(node.attribute("scale", [1.0]))
        return [(1.0, -min(offsets)), (min(scales), 0.0)] if len(offsets) == len(scales) == 1 and min(scales) else []
    [place] = node.sources
    if operator not in ("Add", "Sub", "Mul", "Div") or node.constant(1 - place).size != 1:
        return []
    number, sign = float(node.constant(1 - place).item()), 1.0 - 2 * place
    if operator in ("Add", "Sub"):
        return [(1.0, number) if operator == "Add" else (sign, -sign * number)]
    return [] if not number or (operator == "Div" and place) else [(number if operator == "Mul" else 1 / number, 0.0)]


def _cut(wire: Wire) -> float | None:
    """Where one output stands when its logit is 0, or its probability one half."""
    operator, inner = wire.node.proto.op_type if wire.node else "", wire.sources.get(0, wire).value
    return math.log(0.5) if operator == "Log" and isinstance(inner, Scores) else AT_ZERO.get(operator)
