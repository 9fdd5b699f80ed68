"""Drift: one network whose runs, over one region, are at least as unsafe as those of every drifted model.

A drifted layer gives W·v + b + e, with |e| ≤ D·|v| + d, where D and d are E times the size of its weights. Take all
runs in which each such e is at most that bound's largest value over the region. Intervals then enclose every value, and
going backwards every slope of the unsafe rows in a value. Where no slope in an element is below 0, lowering the element
keeps an unsafe run unsafe, so the line under it, W·v + b − D·chord(|v|) − d, may take its place; and likewise upwards.
The lines are runs of the same kind, so this can be done from the last layer to the first. The other elements keep their
e, as do all roundings on the way. Those are constants, which join the float cover through `bias_size`.

So the result is exact, up to rounding, for trees and wherever the region fixes the sign of every slope and value.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from surefoot.errors import InputError
from surefoot.graph.cover import FLOOR, cover_of
from surefoot.graph.curves import Curve, Smooth
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats, Layer, Matrix, Network, Relu
from surefoot.graph.query import Polyhedron, Region

Spans: TypeAlias = Mapping[int, tuple[list[Matrix], Floats]]
"""For each value that drifts: D for each term, or for a forest's leaves, and d."""

UNBOUNDED = "drift cannot be bounded in this model, as its weights decide how it is read."
TOO_LARGE = 1e300
"""A `bias_size` under which nothing is proved, since the layer may overflow."""

_RISING = ("tanh", "sigmoid", "erf")
"""The curves whose slope lies in [0, 2], and whose allowance for rounding is the same everywhere."""


def differences(network: Network, other: Network, share: float) -> Spans:
    """That share of how far two readings of one graph are apart. Only weights, biases and leaves may differ."""
    spans = {}
    if network.sizes != other.sizes or list(map(_shape, network.layers)) != list(map(_shape, other.layers)):
        raise InputError(UNBOUNDED, "drift")
    for value, (one, two) in enumerate(zip(network.layers, other.layers, strict=True), start=1):
        if isinstance(one, Affine) and isinstance(two, Affine):
            gaps = [abs(new - old) for (_, old), (_, new) in zip(one.terms, two.terms, strict=True)]
            bias = np.maximum(abs(two.bias - one.bias), abs(two.bias_size - one.bias_size))
        elif isinstance(one, Forest) and isinstance(two, Forest):
            gaps, bias = [abs(two.leaves - one.leaves)], abs(two.bias - one.bias)
        else:
            continue
        if bias.any() or any(gap.sum() for gap in gaps):
            spans[value] = [gap * share for gap in gaps], bias * share
    return spans


def widest(first: Spans, second: Spans) -> Spans:
    """The larger of each two gaps."""

    def larger(one: Any, other: Any) -> Any:
        return one.maximum(other) if sparse.issparse(one) else np.maximum(one, other)

    both = {
        value: (list(map(larger, gaps, second[value][0])), larger(bias, second[value][1]))
        for value, (gaps, bias) in first.items()
        if value in second
    }
    return {**first, **second, **both}


def _shape(layer: Layer) -> object:
    if isinstance(layer, Affine):
        return [(source, weights.shape) for source, weights in layer.terms]
    kept = (item.name for item in fields(layer) if item.name not in ("leaves", "bias"))
    return [np.asarray(getattr(layer, name)).tolist() for name in kept]


@np.errstate(all="ignore")
def worst_case(network: Network, spans: Spans, region: Region, unsafe: Sequence[Polyhedron]) -> Network:
    low, high, errors = _ranges(network, spans, region)
    rows = np.vstack([part.rows for part in unsafe])
    slopes, layers = {len(network.layers): np.array([rows, rows])}, list(network.layers)
    for value in range(len(layers), min(spans, default=len(layers) + 1) - 1, -1):
        layer, (least, most) = layers[value - 1], slopes.get(value, np.zeros((2, 1, network.sizes[value])))
        side = np.where((least >= 0).all(axis=0), 1.0, np.where((most <= 0).all(axis=0), -1.0, 0.0))
        if isinstance(layer, Affine):
            gaps, bias = spans.get(value) or ([0 * weights for _, weights in layer.terms], 0 * layer.bias)
            handed = [
                (source, np.array([_least(least, most, weights, gap), -_least(-most, -least, weights, gap)]))
                for (source, weights), gap in zip(layer.terms, gaps, strict=True)
            ]
            if value in errors:
                layers[value - 1] = _worst_affine(layer, gaps, bias, side, (low, high), errors[value])
        else:
            handed = [(layer.source, _through(layer, least, most, low[layer.source], high[layer.source]))]
            if isinstance(layer, Forest) and value in spans:
                layers[value - 1] = _worst_forest(layer, spans[value][0][0], spans[value][1], side)
        for source, more in handed:
            total = slopes.get(source, 0.0) + more
            slopes[source] = total + FLOOR * np.abs(total) * [[[-1]], [[1]]]
    return Network(network.inputs, tuple(layers))


def _ranges(network: Network, spans: Spans, region: Region) -> tuple[list[Floats], list[Floats], dict[int, Floats]]:
    """Both ends of every value; and, for the affine layers that drift can reach, the most drift and most rounding."""
    (low, high), errors, reached = ([end] for end in region.widened()), {}, set(spans)
    for value, layer in enumerate(network.layers, start=1):
        if reached.intersection(dict(layer.terms) if isinstance(layer, Affine) else [layer.source]):
            reached.add(value)
        if isinstance(layer, Affine):
            gaps, drift = spans.get(value) or ([0 * weights for _, weights in layer.terms], 0 * layer.bias)
            middle, size = layer.bias, np.maximum(layer.bias_size, np.abs(layer.bias))
            spread, parts = np.zeros(len(size)), np.ones(len(size))
            for (source, weights), gap in zip(layer.terms, gaps, strict=True):
                reach = np.maximum(-low[source], high[source])
                middle = middle + weights @ ((low[source] + high[source]) / 2)
                spread = spread + abs(weights) @ ((high[source] - low[source]) / 2)
                size, drift = size + abs(weights) @ reach, drift + gap @ reach
                parts = parts + reach.sum() + (abs(weights) + gap) @ np.ones(len(reach))
            cover = cover_of(layer, covered=True)
            rounding = cover.rate * (size + drift) + cover.underflow * parts
            rounding = np.where(size + drift + parts <= cover.limit, rounding, np.inf)
            if value in spans or (value in reached and layer.roundings):
                errors[value] = np.array([drift, rounding])
            ends = middle - spread - drift - rounding, middle + spread + drift + rounding
        elif isinstance(layer, Forest):
            (gap,), bias = spans.get(value) or ([0.0], 0.0)
            size = len(layer.roots) * (np.abs(layer.leaves) + gap).max(axis=0) + np.abs(layer.bias) + bias
            ends = -2 * size, 2 * size
        elif isinstance(layer, Curve):
            ends = layer.outline(low[layer.source], high[layer.source], high[layer.source], True)[-2:]
        elif isinstance(layer, Relu):
            ends = layer(low[layer.source]), layer(high[layer.source])
        else:
            ends = np.full(network.sizes[value], -np.inf), np.full(network.sizes[value], np.inf)
        low.append(ends[0])
        high.append(ends[1])
    return low, high, errors


def _least(least: Floats, most: Floats, weights: Matrix, gap: Matrix) -> Floats:
    """A lower bound of λ·W, for λ from `least` to `most` and W within `gap` of the weights. It keeps a 0 exact."""

    def up(part: Matrix) -> Matrix:
        return (abs(part) + part) / 2

    gains = up(least) @ up(weights - gap) + up(-most) @ up(-weights - gap)
    losses = up(most) @ up(gap - weights) + up(-least) @ up(weights + gap)
    return gains * (1 - FLOOR) - losses * (1 + FLOOR)


def _through(layer: Layer, least: Floats, most: Floats, low: Floats, high: Floats) -> Floats:
    """Both ends of the slopes in a layer's source. NaN, which has no sign, stands for a slope that is not bounded."""
    if isinstance(layer, Relu):
        flattest, steepest = 1.0 * (low >= 0), 1.0 - (high <= 0)
    elif isinstance(layer, Smooth) and layer.name in _RISING:
        flattest, steepest = np.zeros(len(low)), np.full(len(low), 2.0)
    else:
        return np.full((2, len(least), len(low)), np.nan)
    return np.array([np.minimum(least * flattest, least * steepest), np.maximum(most * flattest, most * steepest)])


def _worst_affine(
    layer: Affine, gaps: list[Matrix], bias: Floats, side: Floats, ends: tuple[list[Floats], ...], errors: Floats
) -> Affine:
    terms = []
    for (source, weights), gap in zip(layer.terms, gaps, strict=True):
        low, high = ends[0][source], ends[1][source]
        chord = np.nan_to_num(np.where(low >= 0, 1.0, np.where(high <= 0, -1.0, (high + low) / (high - low))))
        bias = bias + gap @ np.nan_to_num(np.maximum(abs(low) - chord * low, abs(high) - chord * high))
        moved = weights - sparse.diags_array(side) @ gap @ sparse.diags_array(chord)
        terms.append(
            (source, np.ascontiguousarray(moved) if isinstance(moved, np.ndarray) else sparse.csr_array(moved))
        )
    left = errors[0] * (side == 0) + errors[1]
    precision = np.float32 if (errors[0] * (side == 0)).any() else layer.precision  # A finer rate needs a vast size.
    worst = replace(layer, terms=tuple(terms), roundings=max(layer.roundings, 1), precision=precision)
    size = np.nan_to_num(left / cover_of(worst, covered=True).rate * (1 + FLOOR), nan=TOO_LARGE, posinf=TOO_LARGE)
    return replace(worst, bias=layer.bias - side * np.nan_to_num(bias, posinf=0.0), bias_size=size)


def _worst_forest(layer: Forest, gap: Matrix, bias: Floats, side: Floats) -> Forest:
    """A forest's cover is a rate times max(P, −N), which is at least half the size of all its terms.

    So an output without a side takes a rate of twice the drift, and the rest enough for the largest leaves.
    """
    sizes, gaps = np.abs(np.vstack([layer.leaves, layer.bias])), np.vstack([gap, bias])
    shares = np.divide(gaps, sizes, out=np.zeros_like(gaps), where=gaps > 0).max(axis=0)
    share, loose = float(shares.max()), 2 * float(shares[side == 0].max(initial=0.0))
    if not share < 1:
        raise InputError("drift cannot be bounded in this model, as several of its weights make one leaf.", "drift")
    steps = (layer.roundings + 2) * (1 + share) / (1 - share) + loose / (1 + loose) / (
        np.finfo(layer.precision).eps.item() / 2
    )
    return replace(layer, leaves=layer.leaves - side * gap, bias=layer.bias - side * bias, roundings=math.ceil(steps))
