"""Hints for a `cut` step: ascent on the multipliers of the neurons, and on the weights of a polyhedron's rows.

The cut's minimum is concave in them. Let x be its lowest corner, and z* the place where a neuron's own term is least.
Run x forward through the lines that the cut uses: a neuron's supergradient is then its z − z*. Steps are Polyak's,
aimed a little above 0, since a bound of 0 is all that is needed.
"""

from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from surefoot.graph.curves import Curve
from surefoot.graph.layers import STEEP, Affine, Floats, Relu
from surefoot.graph.query import Polyhedron
from surefoot.proof.bounds import Bounds, ByLayer, Hints, chord, terms_of

OVERSHOOT, MOMENTUM = 1.2, 0.5
TIE = 1e-3
"""Places within this share of a term's spread count as equally low."""
TINY = 1e-100


class Dual(NamedTuple):
    """Hints, with the cut that they give: its `slopes`, its `bound` and the coefficients `held` by each value."""

    weights: Floats
    multipliers: ByLayer
    bound: float = -np.inf
    slopes: Floats = np.zeros(0)
    held: ByLayer = MappingProxyType({})


def ascend(bounds: Bounds, polyhedron: Polyhedron, start: Dual, steps: int) -> tuple[Dual, list[Floats]]:
    """The best hints met, and the corners visited. It ends early at a bound above 0."""
    dual = best = _evaluated(bounds, polyhedron, start)
    corners, before = [], dict[int, Floats]()
    for step in range(steps + 1):
        corners.append(np.where(dual.slopes > 0, bounds.low[0], bounds.high[0]))
        if step == steps or not -np.inf < dual.bound <= 0:
            break
        outputs, rises, scales = _supergradient(bounds, dual, corners[-1])
        if len(dual.weights) > 1:
            excess = np.maximum(polyhedron.rows @ outputs - polyhedron.limits, -1 / TINY)
            rises[0] = (excess - dual.weights @ excess) * ((dual.weights > 0) | (excess > dual.weights @ excess))
            scales[0] = np.full(len(excess), 1 / (np.abs(rises[0]).max() + TINY))
        before = {at: rise + MOMENTUM * before.get(at, 0.0) for at, rise in rises.items()}
        gain = sum(float(scales[at] @ (rise * rise)) for at, rise in before.items())
        if not gain > 0:
            break
        length = min(-OVERSHOOT * dual.bound / gain, 1.0)
        moves = {at: length * scales[at] * rise for at, rise in before.items()}
        weights = np.maximum(dual.weights + moves.pop(0, 0.0), 0.0) + TINY * (dual.weights == dual.weights.max())
        multipliers = {at: dual.multipliers.get(at, 0.0) + move for at, move in moves.items()}
        dual = _evaluated(bounds, polyhedron, Dual(weights / weights.sum(), multipliers))
        best = dual if dual.bound > best.bound else best
    return best, corners


def _evaluated(bounds: Bounds, polyhedron: Polyhedron, dual: Dual) -> Dual:
    held: dict[int, Floats] = {}
    row = (dual.weights @ polyhedron.rows)[None]
    cut = bounds.substitute(len(bounds.low) - 1, row, Hints({}, {}, dual.multipliers), held)
    cut = cut.levelled(bounds.region, bounds.high[0])
    bound = cut.minimum(bounds.low[0], bounds.high[0])[0] - dual.weights @ polyhedron.limits
    return dual._replace(bound=float(bound), slopes=cut.rows[0], held={at: rows[0] for at, rows in held.items()})


def _supergradient(bounds: Bounds, dual: Dual, corner: Floats) -> tuple[Floats, dict[int, Floats], dict[int, Floats]]:
    """The outputs of the forward run; and by value, the supergradient and how far a step should go along it."""
    values, rises, scales = [corner], {}, {}
    for index, layer in enumerate(bounds.network.layers, start=1):
        if isinstance(layer, Affine):
            values.append(sum((weights @ values[source] for source, weights, _ in terms_of(layer)), layer.bias))
            continue
        held = dual.held.get(index, np.zeros(len(bounds.low[index])))
        read, low, high = values[layer.source], bounds.low[layer.source], bounds.high[layer.source]
        if isinstance(layer, Relu):
            z = np.array([low, np.minimum(np.maximum(low, 0), high), high])
            results, slope, bend = np.maximum(z, 0), np.where(held > 0, high > -low * STEEP, chord(low, high)), 1.0
        elif isinstance(layer, Curve):
            band = bounds.bands[index]
            z, results, slope = band.outline.z, np.where(held > 0, band.outline.below, band.outline.above), band.slope
            bend = 8 * (band.over - band.under) / (high - low + TINY) + np.abs(slope) * ((read < low) | (read > high))
        else:
            values.append(np.where(held > 0, bounds.low[index], bounds.high[index]))
            continue
        heights = held * results - (held * slope + dual.multipliers.get(index, 0.0)) * z
        least = heights.min(axis=0)
        lowest = heights <= least + TIE * (heights.max(axis=0) - least) + 1e-6 * np.abs(held) * (high - low)
        first, last = np.where(lowest, z, np.inf).argmin(axis=0), np.where(lowest, z, -np.inf).argmax(axis=0)
        each = np.arange(len(held))
        (z0, z1), (y0, y1) = z[[first, last], each], results[[first, last], each]
        place = np.minimum(np.maximum(read, z0), z1)
        values.append(y0 + (y1 - y0) * (place - z0) / (z1 - z0 + TINY) + slope * (read - place))
        rises[index] = read - place
        scales[index] = np.where(high - low > 1e-9 * np.abs(high), bend / (high - low + TINY), 0.0)
        scales[index] *= np.abs(held) + np.abs(held).mean()
    return values[-1], rises, scales
