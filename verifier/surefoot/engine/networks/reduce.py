"""Linear bounds over a whole region (CROWN), and the circuit of what they leave undecided.

The bounds are those of the checker's `backward` step, so a proof starts with that step and needs no hints for it.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import LANES, TINY, Ints, helper, kernel
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.domain import Domain, box_minimum, domain_of, level, snap_box
from surefoot.engine.networks.flat_network import FlatNetwork, flattened, hand_back
from surefoot.engine.networks.relu_lines import chord, default_slope
from surefoot.engine.settings import Settings
from surefoot.graph.layers import Floats, Network
from surefoot.graph.query import Region

MAX_ENTRIES = 2**26
"""The most weights that a circuit may have."""

WORK_PER_CALL = 2**27
"""Roughly the multiplications between two looks at the clock."""

NOISE_ROOM, SUM_ROOM, FEWEST_TERMS = 2.0**-10, 2.0**-45, 1024
"""`slack` exceeds `noise` by a share of it, and by a share of the slot's size for each term that a sum can have.
That is more than the checker's outward rounding takes away, so the checker accepts what the search proves."""


class Bounds(NamedTuple):
    """By slot: its range, an affine slot's float cover `noise`, and the `slack` that the search uses in its place.

    A ReLU lies between below · z and above · z + gap.
    """

    low: Floats
    high: Floats
    noise: Floats
    slack: Floats
    below: Floats
    above: Floats
    gap: Floats


def reduce(network: Network, region: Region, covered: bool = True, settings: Settings | None = None) -> Circuit | None:
    """The circuit of a network over a region, or None if its values may overflow.

    Raises `TimeoutError` past the deadline of `settings`, and `MemoryError` if too much is left undecided.
    The region must not be empty.
    """
    flat, domain = flattened(network), domain_of(region)
    lower, upper = region.widened()
    if domain.discrete:
        snap_box(domain, lower, upper)
    slots = len(flat.source)
    bounds = Bounds(*np.zeros((len(Bounds._fields), slots)))
    bounds.low[: flat.inputs], bounds.high[: flat.inputs] = lower, upper
    stride = max(1, WORK_PER_CALL // (len(flat.weights) + slots))
    for first in range(flat.inputs, slots, stride):
        if first > flat.inputs and settings and settings.remaining <= 0:
            raise TimeoutError
        if not _bound_slots(flat, domain, flat.cover[int(covered)], bounds, first, min(first + stride, slots)):
            return None
    free, kept, weights, rows = _layout(flat, bounds)
    if len(weights) < rows.shape[1]:
        raise MemoryError
    for first in range(0, len(weights), stride):
        if first and settings and settings.remaining <= 0:
            raise TimeoutError
        _fold_rows(flat, bounds, free, kept, weights, rows, first, min(first + stride, len(weights)))
    return Circuit(free, lower[free], upper[free], flat.neuron[kept], weights, *rows)


@kernel
def _bound_slots(flat: FlatNetwork, domain: Domain, cover: Floats, bounds: Bounds, first: int, last: int) -> bool:
    """Bound the slots in order. False on overflow."""
    low, high = bounds.low, bounds.high
    coefficients = np.zeros(len(low) + LANES)
    total = 0.0
    for slot in range(first - 1):
        total += max(-low[slot], high[slot])
    for slot in range(first, last):
        source = flat.source[slot]
        total += max(-low[slot - 1], high[slot - 1])
        if source < 0:
            if not _intervals(flat, cover, bounds, slot, total):
                return False
            continue
        if low[source] < 0 < high[source]:
            least = _minimum(flat, domain, bounds, source, 1.0, coefficients)
            most = -_minimum(flat, domain, bounds, source, -1.0, coefficients)
            if not np.isfinite(least + most):
                return False
            low[source], high[source] = max(low[source], least), min(high[source], most)
        least, most = low[source], high[source]
        low[slot], high[slot] = max(least, 0.0), max(most, 0.0)
        bounds.below[slot], bounds.above[slot] = default_slope(least, most), chord(least, most)
        bounds.gap[slot] = bounds.above[slot] * max(-least, 0.0)
    return True


@helper
def _intervals(flat: FlatNetwork, cover: Floats, bounds: Bounds, slot: int, total: float) -> bool:
    """Interval bounds and float cover of an affine slot. `total` is Σ|v| over all slots before it."""
    low, high = bounds.low, bounds.high
    least = most = flat.bias[slot]
    size, parts = flat.bias_size[slot], 1.0 + total
    for run in range(flat.first_run[slot], flat.first_run[slot + 1]):
        start, offset = flat.start[run], flat.offset[run]
        for place in range(min(flat.offset[run + 1] - offset, slot - start)):
            weight = flat.weights[np.uintp(offset + place)]
            left, right = low[np.uintp(start + place)], high[np.uintp(start + place)]
            least += min(weight * left, weight * right)
            most += max(weight * left, weight * right)
            size += abs(weight) * max(-left, right)
            parts += abs(weight)
    rate, underflow, limit = cover[slot, 0], cover[slot, 1], cover[slot, 2]
    noise = rate * size + underflow * parts
    low[slot], high[slot] = least - noise, most + noise
    bounds.noise[slot] = noise
    bounds.slack[slot] = noise * (1 + NOISE_ROOM) + size * max(len(low), FEWEST_TERMS) * SUM_ROOM + TINY
    return size + parts <= limit and noise < np.inf


@helper
def _substitute(
    flat: FlatNetwork, top: int, below: Floats, above: Floats, gap: Floats, noise: Floats, coefficients: Floats
) -> tuple[float, float]:
    """Back-substitution from slot `top` to the inputs, with each ReLU replaced by the line that gives a lower bound.

    Returns the constant, and how far `noise` can move it. Each slot is left with the coefficient that reached it.
    """
    constant = error = 0.0
    for slot in range(top, flat.inputs - 1, -1):
        at = np.uintp(slot)
        held, source = coefficients[at], flat.source[at]
        if held == 0:
            continue
        if source < 0:
            constant, error = constant + held * flat.bias[at], error + abs(held) * noise[at]
            hand_back(flat, slot, held, coefficients)
        elif above[at] != 0 or below[at] != 0:
            constant += min(held, 0.0) * gap[at]
            coefficients[np.uintp(source)] += held * (above[at] if held < 0 else below[at])
    return constant, error


@helper
def _clear(coefficients: Floats, top: int) -> None:
    for slot in range(top + 1):
        coefficients[slot] = 0.0


@helper
def _minimum(flat: FlatNetwork, domain: Domain, bounds: Bounds, top: int, sign: float, coefficients: Floats) -> float:
    """A lower bound of sign · value[top]. `coefficients` is all zeros before and after."""
    coefficients[top] = sign
    constant, error = _substitute(flat, top, bounds.below, bounds.above, bounds.gap, bounds.noise, coefficients)
    constant += level(domain, bounds.high, coefficients) - error
    constant += box_minimum(coefficients, bounds.low[: flat.inputs], bounds.high[: flat.inputs])
    _clear(coefficients, max(top, flat.inputs - 1))
    return constant


@kernel
def _layout(flat: FlatNetwork, bounds: Bounds) -> tuple[Ints, Ints, Floats, Floats]:
    """The free inputs, the undecided ReLUs that an output depends on, and room for their rows (none if too many)."""
    low, high, slots = bounds.low, bounds.high, len(flat.source)
    needed = np.zeros(slots + LANES, np.bool_)
    needed[slots - flat.outputs : slots] = True
    undecided = np.zeros(slots, np.bool_)
    for slot in range(slots - 1, flat.inputs - 1, -1):
        source = flat.source[slot]
        if needed[slot] and source >= 0:
            needed[source] |= high[source] > 0
            undecided[slot] = low[source] < 0 < high[source]
        elif needed[slot]:
            for run in range(flat.first_run[slot], flat.first_run[slot + 1]):
                for place in range(flat.offset[run + 1] - flat.offset[run]):
                    needed[flat.start[run] + place] |= flat.weights[flat.offset[run] + place] != 0
    free, kept = np.nonzero(low[: flat.inputs] < high[: flat.inputs])[0], np.nonzero(undecided)[0]
    rows, columns = len(kept) + flat.outputs, len(free) + len(kept)
    return free, kept, np.zeros((rows if rows * columns <= MAX_ENTRIES else 0, columns)), np.zeros((4, rows))


@kernel
def _fold_rows(
    flat: FlatNetwork, bounds: Bounds, free: Ints, kept: Ints, weights: Floats, rows: Floats, first: int, last: int
) -> None:
    """Write rows of the circuit, with their bias, noise, low and high. Substitution stops at the undecided ReLUs."""
    low, high, slots = bounds.low, bounds.high, len(flat.source)
    coefficients, on, no_gap = np.zeros(slots + LANES), np.zeros(slots), np.zeros(slots)
    for slot in range(slots):
        on[slot] = flat.source[slot] >= 0 and low[flat.source[slot]] >= 0 and high[flat.source[slot]] > 0
    for row in range(first, last):
        top = flat.source[kept[row]] if row < len(kept) else slots - len(weights) + row
        coefficients[top] = 1.0
        bias, noise = _substitute(flat, top, on, on, no_gap, bounds.slack, coefficients)
        for column in range(weights.shape[1]):
            slot = free[column] if column < len(free) else kept[column - len(free)]
            weights[row, column], coefficients[slot] = coefficients[slot], 0.0
        for fixed in range(flat.inputs):
            bias += coefficients[fixed] * low[fixed]
        _clear(coefficients, top)
        rows[0, row], rows[1, row], rows[2, row], rows[3, row] = bias, noise, low[top] - noise, high[top] + noise
