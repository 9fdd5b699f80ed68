"""Where to split a part: at the neuron whose lines cost the cut most, or at an input that widens many neurons."""

from collections.abc import Iterator
from types import UnionType
from typing import Any

import numpy as np

from surefoot.engine.mixed.multipliers import TINY
from surefoot.graph.curves import Smooth, Table
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats, Nonlinear, Relu
from surefoot.proof.bounds import Bounds, ByLayer
from surefoot.proof.forest import Walks

SHARE_BELOW = 0.1
"""A split gains little where the cut uses a ReLU's lower line, so such ReLUs count for this much."""
SMOOTH_SHARE = 0.5
"""Splitting a smooth curve leaves some of its loss, and needs a multiplier to tell."""
NARROWEST = 1e-6
"""The share of an input's range below which it is not split for want of anything better."""
MOST_TRACED = 32
"""In each layer, the costliest neurons whose width is traced to the inputs."""


def split_step(bounds: Bounds, held: ByLayer) -> list[Any] | None:
    """The step, or None if nothing is left to split."""
    best, step = 0.0, None
    for layer, losses, places in _by_layer(bounds, held):
        unit, share = int(losses.argmax()), SMOOTH_SHARE if isinstance(layer, Smooth) else 1.0
        if share * losses[unit] > best:
            best, step = share * losses[unit], ["split_value", layer.source, unit, float(places[unit])]
    influence = influence_of(bounds, held, Relu | Smooth)
    shares = (bounds.high[0] - bounds.low[0]) / (bounds.region.upper - bounds.region.lower + TINY)
    if step is None:  # Every neuron is decided, but perhaps in ways that no point of the box has at once.
        influence = np.where(shares > NARROWEST, shares, 0.0)
    dimension = int(influence.argmax())
    at = _middle(bounds, dimension)
    if influence[dimension] > best and bounds.low[0][dimension] < at < bounds.high[0][dimension]:
        return ["split_input", dimension, at]
    return step


def influence_of(bounds: Bounds, held: ByLayer, kinds: type | UnionType = Nonlinear) -> Floats:
    """The losses in these kinds of layer, shared among the inputs as they widen what each neuron reads."""
    influence = np.zeros(bounds.network.inputs)
    for layer, losses, _ in _by_layer(bounds, held):
        units = np.argsort(-losses)[: min(np.count_nonzero(losses > 0), MOST_TRACED)]
        if len(units) and isinstance(layer, kinds):
            rows = np.zeros((len(units), len(losses)))
            rows[np.arange(len(units)), units] = 1.0
            parts = np.abs(bounds.substitute(layer.source, rows).rows) * (bounds.high[0] - bounds.low[0])
            influence += losses[units] / (parts.sum(axis=1) + TINY) @ parts
    return influence


def _by_layer(bounds: Bounds, held: ByLayer) -> Iterator[tuple[Nonlinear, Floats, Floats]]:
    for value, coefficients in held.items():
        if isinstance(layer := bounds.network.layers[value - 1], Nonlinear):
            yield layer, *_losses(bounds, value, layer, coefficients)


def _losses(bounds: Bounds, index: int, layer: Nonlinear, held: Floats) -> tuple[Floats, Floats]:
    """For each element that the layer reads, what it costs the cut and where to split it."""
    low, high = bounds.low[layer.source], bounds.high[layer.source]
    if isinstance(layer, Relu):
        heights = np.maximum(-low, 0) * np.maximum(high, 0) / (high - low + TINY)
        return np.maximum(-held, SHARE_BELOW * held) * heights, np.zeros(len(low))
    if isinstance(layer, Forest):
        return _forest_losses(bounds.walks[index], held, low, bounds.last(layer.source))
    losses = np.abs(held) * (bounds.bands[index].over - bounds.bands[index].under)
    if isinstance(layer, Table):
        rows, (first, last) = layer.pieces(np.array([low, bounds.last(layer.source)]))
        cuts = np.pad(layer.cuts, ((0, 0), (0, 1)))
        return losses * (first < last), cuts[rows, (first + last - 1) // 2]
    middle = (low + high) / 2
    return losses * (low < middle) * (middle < high), middle


def _forest_losses(walks: Walks, held: Floats, low: Floats, last: Floats) -> tuple[Floats, Floats]:
    """A test gains, in every tree that makes it, the difference between the cheapest leaves on its two sides."""
    forest, losses, places = walks.forest, np.zeros(len(low)), np.zeros(len(low))
    cheapest = np.concatenate([np.empty(forest.splits), forest.leaves @ held])
    for at in walks.levels:
        cheapest[at] = cheapest[forest.children[at]].min(axis=1)
    undecided = (low[forest.unit] < forest.threshold) & (forest.threshold <= last[forest.unit])
    gains = (np.ptp(cheapest[forest.children], axis=1) + TINY) * undecided
    tests, test = np.unique(forest.unit + 1j * forest.threshold, return_inverse=True)
    gains = np.bincount(test, gains, len(tests))
    rising = np.argsort(gains)
    units = tests.real[rising].astype(int)
    losses[units], places[units] = gains[rising], tests.imag[rising]
    return losses, places


def _middle(bounds: Bounds, dimension: int) -> float:
    """Where to split an input: in a gap if one is inside the box, and never on a whole number of a whole one."""
    low, high, region = bounds.low[0][dimension], bounds.high[0][dimension], bounds.region
    for at, start, end in region.gaps:
        if at == dimension and low <= start < end <= high:
            return (start + end) / 2
    whole = region.whole is not None and region.whole[dimension]
    return float(np.floor((low + high) / 2) + 0.5 if whole else (low + high) / 2)
