"""Probabilities that a graph goes on to compute with, as in a soft vote or a calibration, as curves."""

from dataclasses import replace

import numpy as np

from surefoot.errors import InputError
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.tensor import (
    Tensor,
    constant,
    exact_sum,
    gathering,
    negated,
    rounded,
    take,
    times,
)
from surefoot.graph.onnx.values import Scores, Total, in_order

SUM_OF_TWO = 40
"""Roundings that cover dividing σ(z) by a computed σ(−z) + σ(z), which is off 1 by two kernels' errors."""

MOST_SAG = 20.0
"""Two logits whose sum is above minus this have sigmoids whose sum is far above a kernel's error."""


def inner_scores(builder: Builder, scores: Scores | Total, drifts: bool) -> Tensor:
    if isinstance(scores, Total):
        parts = inner_scores(builder, scores.scores, drifts)
        return builder.linear(gathering(parts.indices.reshape(1, -1), 1.0, parts.size), parts, scores.shape)
    if drifts and scores.merged:
        raise InputError(f"drift cannot be bounded, as the two probabilities of {scores.origin} then drift apart.")
    chances = _chances(builder, scores)
    return replace(chances, precision=np.float32) if scores.widened else chances


def _chances(builder: Builder, scores: Scores) -> Tensor:
    if scores.head == "log_softmax" or scores.keys:
        raise InputError(f"it computes with the result of {scores.origin}. That works for a Softmax or a Sigmoid.")
    logits, layout = builder.latest(scores.logits), scores.layout
    logits = builder.exact(logits) if scores.pair else logits
    if scores.head == "softmax":
        chances = rounded(_softmax(builder, logits), scores.normalised * (SUM_OF_TWO + logits.size))
    else:
        chances = builder.curve(logits, "sigmoid")
    complement = exact_sum(
        times(take(chances, np.where(layout < 0, ~layout, layout)), np.sign(layout + 0.5)), constant(layout < 0)
    )
    result = rounded(complement, int(np.any(layout < 0)))
    if scores.head == "softmax" or not scores.normalised:
        return result
    if scores.pair:
        pair = in_order(replace(scores, logits=logits, layout=np.array(scores.pair)))
        return exact_sum(rounded(result, SUM_OF_TWO), _zero_if_apart(builder, pair))
    return _softmax(builder, builder.curve(result, "log"))


def _zero_if_apart(builder: Builder, pair: Tensor) -> Tensor:
    """0, but undefined where rounding or drift can lower both of −z and z so far that their sigmoids sum to 0."""
    total = exact_sum(*(take(pair, np.array(at)) for at in range(2)), constant(np.array(MOST_SAG)))
    return times(builder.curve(total, "log"), 0.0)


def _softmax(builder: Builder, logits: Tensor) -> Tensor:
    """σ(own logit − log Σ exp(other logits)), where log(eᵃ + eᵇ) = a + softplus(b − a). Nothing can overflow."""
    limits.NEURONS.check(logits.size**2)
    logits = builder.exact(logits)
    rest = take(logits, np.roll(logits.indices, 1))
    for turn in range(2, logits.size):
        gap = exact_sum(take(logits, np.roll(logits.indices, turn)), negated(rest))
        rest = exact_sum(rest, builder.curve(gap, "softplus"))
    chances = builder.curve(exact_sum(logits, negated(rest)), "sigmoid")
    return replace(chances, roundings=logits.size)  # the runtime's sum scales them all
