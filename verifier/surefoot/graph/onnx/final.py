"""What an output stands for: its last steps may only keep the order of its scores, or it may be a probability."""

import math
from dataclasses import replace

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.curves import Smooth
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats, Network
from surefoot.graph.onnx.node import Context, Node, Wire, describe
from surefoot.graph.onnx.operators.heads import RESHAPES
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.tensor import Tensor, constant, exact_sum, times
from surefoot.graph.onnx.values import Label, Scores, Total, Value, as_scores

AT_ZERO = {"Exp": 1.0, "Softplus": math.log(2), "Erf": 0.0}
"""Rising curves, with what each makes of a logit of 0. They stay in the network, and the cut moves there."""

DUST, WIDE = 1e-4, 1e30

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
    wire, steps, own = context.wires[name], [], as_scores(value)
    while (
        wire.node and not (isinstance(wire.value, Scores) and wire.value.head != "none") and (step := _step(wire.node))
    ):
        steps.append(step)
        [wire] = wire.sources.values()
    scores, operator = wire.value, wire.node.proto.op_type if wire.node else ""
    if wire.node and operator == "Tanh":  # tanh(z) = 2σ(2z) − 1
        doubled = as_scores(times(wire.node.tensor(0), 2.0))
        scores = replace(doubled, head="sigmoid", origin=describe(wire.node.proto), gain=2.0, shift=-1.0)
    if not isinstance(scores, Scores) or scores.head == "none":
        cut = _cut(wire) if own.layout.size == 1 else None
        for factor, summand in reversed(steps):
            cut = None if cut is None else cut * factor + summand
        return replace(own, logits=exact_sum(own.logits, constant(np.array(-cut))), shift=cut) if cut else value
    gain, shift, roundings = scores.gain, scores.shift, 0.0
    for factor, summand in reversed(steps):
        gain, shift = gain * factor, shift * factor + summand
        roundings += (abs(factor) != 1 or summand != 0) * max(abs(shift), abs(gain + shift)) / abs(gain)
        roundings += 0 if 2.0**-24 < abs(gain) < 2.0**24 else math.inf
    if (gain, shift) != (1, 0) and (scores.head == "log_softmax" or (gain < 0 and scores.head != "sigmoid")):
        return value
    if not roundings <= MOST_ROUNDINGS or (gain < 0 and scores.normalised):
        raise InputError(f"output {name!r} scales {scores.origin} so that rounding blurs it. Export it unscaled.")
    layout, shift = (scores.layout, shift) if gain > 0 else (~scores.layout, shift + gain)
    return replace(scores, layout=layout.reshape(own.shape), keys=own.keys, gain=abs(gain), shift=shift)


def _step(node: Node) -> tuple[float, float] | None:
    """The factor and the summand of a node that treats all its numbers alike, and leaves them in order."""
    operator = node.proto.op_type
    if len(node.sources) != 1:
        return None
    if operator in (*RESHAPES, "ZipMap") or (operator == "Sum" and len(node.operands) == 1):
        return 1.0, 0.0
    if operator == "Cast":
        return (1.0, 0.0) if node.attribute("to") in (1, 11) else None
    [place] = node.sources
    if operator not in ("Add", "Sub", "Mul", "Div") or node.constant(1 - place).size != 1:
        return None
    number, sign = float(node.constant(1 - place).item()), 1.0 - 2 * place
    if operator in ("Add", "Sub"):
        return (1.0, number) if operator == "Add" else (sign, -sign * number)
    return None if not number or (operator == "Div" and place) else (number if operator == "Mul" else 1 / number, 0.0)


def _cut(wire: Wire) -> float | None:
    """Where one output stands when its logit is 0, or its probability one half."""
    operator, inner = wire.node.proto.op_type if wire.node else "", wire.sources.get(0, wire).value
    return math.log(0.5) if operator == "Log" and isinstance(inner, Scores) else AT_ZERO.get(operator)


def are_probabilities(network: Network, samples: Floats) -> bool:
    """Whether outputs without a head sum to 1 on the `samples`; or a single one stays in [0, 1] whatever the input.

    This is a matter of what the decision means. No proof rests on it.
    """
    if network.outputs > 1:
        return bool(samples.min() > -DUST and np.abs(samples.sum(axis=1) - 1).max() < DUST)
    ranges = [np.outer([-WIDE, WIDE], np.ones(network.inputs))]
    for layer, size in zip(network.layers, network.sizes[1:], strict=True):
        if isinstance(layer, Affine):
            middle = layer.bias + sum(weights @ ranges[source].mean(axis=0) for source, weights in layer.terms)
            reach = sum(abs(weights) @ np.ptp(ranges[source], axis=0) / 2 for source, weights in layer.terms)
            ranges.append(np.array([middle - reach, middle + reach]))
        elif isinstance(layer, Forest):
            ranges.append(
                layer.bias + len(layer.roots) * np.array([layer.leaves.min(axis=0), layer.leaves.max(axis=0)])
            )
        else:
            sigmoid = isinstance(layer, Smooth) and layer.name == "sigmoid"
            ranges.append(np.outer([0, 1] if sigmoid else [-WIDE, WIDE], np.ones(size)))
    low, high = ranges[-1][:, 0]
    return bool(-DUST < low < 0.5 < high < 1 + DUST)
