"""Compiled loops over one layer, for one box.

Going forward, a value has a *record* for each neuron. With the box written as middle + half · t for t in [−1, 1]ⁿ,
the neuron lies within MIDDLE ± HALF, within CENTRE + Σ SLOPE_k · t_k ± SPREAD, and within ±REACH. Its first `LANES`
places pass through |W| and the rest through W, so one weight costs two vector operations when n ≤ 2.

Going back, a value has a row of coefficients λ for each neuron, with a place for each output row that is bounded.

A sum of products is off by less than `slack` / 8 times the sum of its terms' sizes. So HALF and SPREAD are padded by
`slack` times the size of their record, which pays for the record's own arithmetic and for that of the layer reading it.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import LANES, add_scaled, inner
from surefoot.engine.networks.relu_lines import chord, default_slope
from surefoot.graph.layers import Floats

Mask: TypeAlias = NDArray[np.bool_]

HALF, SPREAD, REACH = 0, 1, 2
MIDDLE, CENTRE, SLOPE = LANES, LANES + 1, LANES + 2
TINY = 1e-150
"""Exceeds any effect of float64 underflow."""


class Lines(NamedTuple):
    """A sparse matrix by rows or by columns: line i has `weights` at `places`, from starts[i] to starts[i + 1]."""

    starts: NDArray[np.uint32]
    places: NDArray[np.uint32]
    weights: Floats


@inner
def _width(records: Floats, neuron: int) -> float:
    total = 0.0
    for place in range(SLOPE, records.shape[1]):
        total += abs(records[neuron, place])
    return total


@inner
def _pad_spread(records: Floats, neuron: int, slack: float) -> float:
    """Returns how far the neuron can be from its CENTRE."""
    width = _width(records, neuron)
    records[neuron, SPREAD] += slack * (abs(records[neuron, CENTRE]) + width + records[neuron, SPREAD]) + TINY
    return width + records[neuron, SPREAD]


@inner
def _set_range(records: Floats, neuron: int, low: float, high: float, slack: float) -> None:
    reach = max(-low, high)
    records[neuron, MIDDLE] = (low + high) / 2
    records[neuron, HALF] = (high - low) / 2 + slack * reach + TINY
    records[neuron, REACH] = reach


@inner
def start_input(records: Floats, lower: Floats, upper: Floats, slack: float) -> None:
    """Fill the zeroed records of the input, with a t for each dimension that can move."""
    place = SLOPE
    for neuron in range(len(lower)):
        _set_range(records, neuron, lower[neuron], upper[neuron], slack)
        records[neuron, CENTRE] = records[neuron, MIDDLE]
        if lower[neuron] < upper[neuron]:
            records[neuron, place] = (upper[neuron] - lower[neuron]) / 2
            place += 1
        _pad_spread(records, neuron, slack)


@inner
def add_term(records: Floats, columns: Lines, source: Floats) -> float:
    """records += W · source, passing over neurons that are off. Returns the source's total REACH."""
    starts, places, weights = columns
    length, total = records.shape[1], 0.0
    for column in range(len(source)):
        if source[column, REACH] == 0:
            continue
        total += source[column, REACH]
        for block in range(0, length, LANES):
            read = column * length + block
            for entry in range(starts[column], starts[column + 1]):
                weight = weights[entry] if block else abs(weights[entry])
                add_scaled(records, np.intp(places[entry]) * length + block, weight, source, read, LANES)
    return total


@inner
def finish_affine(records: Floats, bias: Floats, noise: Floats, low: Floats, high: Floats, slack: float) -> None:
    """Add the bias and the float cover's `noise`, and narrow [low, high] by both of the record's ranges."""
    for neuron in range(len(bias)):
        error = noise[neuron] + slack * abs(bias[neuron])
        middle = records[neuron, MIDDLE] + bias[neuron]
        half = (records[neuron, HALF] + error) * (1 + slack) + TINY
        records[neuron, CENTRE] += bias[neuron]
        records[neuron, SPREAD] += error
        centre, width = records[neuron, CENTRE], _pad_spread(records, neuron, slack)
        low[neuron] = max(low[neuron], middle - half, centre - width)
        high[neuron] = min(high[neuron], middle + half, centre + width)
        _set_range(records, neuron, low[neuron], high[neuron], slack)


@inner
def relu(records: Floats, source: Floats, low: Floats, high: Floats, blame: Floats, slack: float) -> None:
    """Fill zeroed records with max(z, 0), which is chord · z plus something from 0 to the chord's height at z = 0.

    `blame` gains, for each t, how much it moves the neurons that straddle 0.
    """
    for neuron in range(len(low)):
        least, most = low[neuron], high[neuron]
        if most <= 0:
            continue
        slope = chord(least, most)
        gap = max(max(least, 0.0) - slope * least, most - slope * most)
        for place in range(SLOPE, records.shape[1]):
            records[neuron, place] = slope * source[neuron, place]
            if least < 0:
                blame[place - SLOPE] += abs(records[neuron, place])
        records[neuron, CENTRE] = slope * source[neuron, CENTRE] + gap / 2
        records[neuron, SPREAD] = slope * source[neuron, SPREAD] + gap / 2 + slack * source[neuron, REACH]
        _pad_spread(records, neuron, slack)
        _set_range(records, neuron, max(least, 0.0), most, slack)


@inner
def back_relu(held: Floats, handed: Floats, low: Floats, high: Floats, constants: Floats, slack: float) -> None:
    """λ · max(z, 0) ≥ ν·z + the least of their difference, which is at 0 if ν is 0 or λ, and else at an end."""
    lanes = held.shape[1]
    for neuron in range(len(low)):
        least, most = low[neuron], high[neuron]
        if least >= 0:
            add_scaled(handed, neuron * lanes, 1.0, held, neuron * lanes, lanes)
        elif most > 0:
            below, above = default_slope(least, most), chord(least, most)
            height = max(-above * least, most - above * most) + slack * (most - least)
            for lane in range(lanes):
                rising, falling = max(held[neuron, lane], 0.0), min(held[neuron, lane], 0.0)
                handed[neuron, lane] += below * rising + above * falling
                constants[lane] += height * falling


@inner
def back_bias(held: Floats, bias: Floats, noise: Floats, live: Mask, constants: Floats, costs: Floats) -> None:
    """constants += λ · bias and costs += |λ| · noise. Marks as `live` the neurons whose λ is not all zero."""
    lanes = held.shape[1]
    for neuron in range(len(bias)):
        live[neuron] = False
        for lane in range(lanes):
            if held[neuron, lane] != 0:
                live[neuron] = True
                break
        if live[neuron]:
            add_scaled(constants, 0, bias[neuron], held, neuron * lanes, lanes)
            for lane in range(lanes):
                costs[lane] += abs(held[neuron, lane]) * noise[neuron]


@inner
def back_term(held: Floats, live: Mask, rows: Lines, handed: Floats, wanted: Mask, chosen: NDArray[np.uint32]) -> None:
    """handed += Wᵀ · λ, for the `wanted` neurons only. They are listed in `chosen` first, which spares a branch."""
    starts, places, weights = rows
    lanes = held.shape[1]
    for row in range(len(held)):
        if not live[row]:
            continue
        count = 0
        for entry in range(starts[row], starts[row + 1]):
            chosen[count] = entry
            count += wanted[places[entry]]
        for index in range(count):
            entry = chosen[index]
            add_scaled(handed, np.intp(places[entry]) * lanes, weights[entry], held, row * lanes, lanes)
