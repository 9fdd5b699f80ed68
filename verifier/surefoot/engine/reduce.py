"""Linear bounds over a whole region (CROWN), and the circuit of what they leave undecided.

The bounds are those of the checker's `backward` step, so a proof starts with that step and needs no hints for it.
"""

import numpy as np

from surefoot.engine.circuit import Circuit
from surefoot.engine.compiled import LANES, helper, kernel
from surefoot.engine.domain import Domain, box_minimum, domain_of, level, snap_box
from surefoot.engine.settings import Settings
from surefoot.engine.table import Ints, Table, hand_back, table_of
from surefoot.network.layers import Floats, Network
from surefoot.network.query import Region
from surefoot.proof.bounds import STEEP

MAX_ENTRIES = 2**26
"""The most weights that a circuit may have."""

WORK_PER_CALL = 2**27
"""Roughly the multiplications between two looks at the clock."""

LOW, HIGH, NOISE, SLACK = range(4)


def reduce(network: Network, region: Region, covered: bool = True, settings: Settings | None = None) -> Circuit | None:
    """The circuit of a network over a region, or None if its values may overflow.

    Raises `TimeoutError` past the deadline of `settings`, and `MemoryError` if too much is left undecided.
    The region must not be empty.
    """
    table, domain = table_of(network), domain_of(region)
    lower, upper = region.widened()
    if domain.discrete:
        snap_box(domain, lower, upper)
    slots = len(table.source)
    bounds = np.zeros((4, slots))
    bounds[LOW, : table.inputs], bounds[HIGH, : table.inputs] = lower, upper
    stride = max(1, WORK_PER_CALL // (len(table.weights) + slots))
    for first in range(table.inputs, slots, stride):
        if first > table.inputs and settings and settings.remaining <= 0:
            raise TimeoutError
        if not _bound_slots(table, domain, table.cover[int(covered)], bounds, first, min(first + stride, slots)):
            return None
    free, kept, weights, rows = _layout(table, bounds)
    if len(weights) < rows.shape[1]:
        raise MemoryError
    for first in range(0, len(weights), stride):
        if first and settings and settings.remaining <= 0:
            raise TimeoutError
        _fold_rows(table, bounds, free, kept, weights, rows, first, min(first + stride, len(weights)))
    return Circuit(free, lower[free], upper[free], table.neuron[kept], weights, *rows)


@kernel
def _bound_slots(table: Table, domain: Domain, cover: Floats, bounds: Floats, first: int, last: int) -> bool:
    """Bound the slots in order. False on overflow."""
    low, high = bounds[LOW], bounds[HIGH]
    coefficients = np.zeros(len(low) + LANES)
    total = 0.0
    for slot in range(first - 1):
        total += max(-low[slot], high[slot])
    for slot in range(first, last):
        source = table.source[slot]
        total += max(-low[slot - 1], high[slot - 1])
        if source < 0:
            if not _intervals(table, cover, bounds, slot, total):
                return False
            continue
        if low[source] < 0 < high[source]:
            least = _substitute(table, domain, bounds, source, 1.0, coefficients)
            most = -_substitute(table, domain, bounds, source, -1.0, coefficients)
            if not np.isfinite(least + most):
                return False
            low[source], high[source] = max(low[source], least), min(high[source], most)
        low[slot], high[slot] = max(low[source], 0.0), max(high[source], 0.0)
    return True


@helper
def _intervals(table: Table, cover: Floats, bounds: Floats, slot: int, total: float) -> bool:
    """Interval bounds and float cover of an affine slot. `total` is Σ|v| over all slots before it.

    The search uses `SLACK` in place of `NOISE`. It is a little larger, by more than the checker's outward rounding
    takes away, so that what the search finds proved the checker does too.
    """
    low, high = bounds[LOW], bounds[HIGH]
    least = most = table.bias[slot]
    size, parts = table.bias_size[slot], 1.0 + total
    for run in range(table.first_run[slot], table.first_run[slot + 1]):
        start, offset = table.start[run], table.offset[run]
        for place in range(min(table.offset[run + 1] - offset, slot - start)):
            weight = table.weights[np.uintp(offset + place)]
            left, right = low[np.uintp(start + place)], high[np.uintp(start + place)]
            least += min(weight * left, weight * right)
            most += max(weight * left, weight * right)
            size += abs(weight) * max(-left, right)
            parts += abs(weight)
    noise = cover[slot, 0] * size + cover[slot, 1] * parts
    low[slot], high[slot] = least - noise, most + noise
    bounds[NOISE, slot] = noise
    bounds[SLACK, slot] = noise * (1 + 2.0**-10) + size * max(len(low), 1024) * 2.0**-47 + 1e-100
    return size + parts <= cover[slot, 2] and noise < np.inf


@helper
def _substitute(table: Table, domain: Domain, bounds: Floats, top: int, sign: float, coefficients: Floats) -> float:
    """A lower bound of sign · value[top], with default slopes. `coefficients` is all zeros before and after."""
    low, high = bounds[LOW], bounds[HIGH]
    coefficients[top], constant = sign, 0.0
    for slot in range(top, table.inputs - 1, -1):
        held = coefficients[np.uintp(slot)]
        if held == 0:
            continue
        coefficients[np.uintp(slot)] = 0.0
        source = table.source[np.uintp(slot)]
        if source < 0:
            constant += held * table.bias[slot] - abs(held) * bounds[NOISE, slot]
            hand_back(table, slot, held, coefficients)
            continue
        least, most = low[np.uintp(source)], high[np.uintp(source)]
        if most <= 0:
            continue
        if least < 0 and held < 0:
            held *= most / (most - least)
            constant -= held * least
        elif not most > -least * STEEP:
            continue
        coefficients[np.uintp(source)] += held
    constant += level(domain, high, coefficients)
    constant += box_minimum(coefficients, low[: table.inputs], high[: table.inputs])
    for dimension in range(table.inputs):
        coefficients[dimension] = 0.0
    return constant


@kernel
def _layout(table: Table, bounds: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """The free inputs, the undecided ReLUs that an output depends on, and room for their rows (none if too many)."""
    low, high, slots = bounds[LOW], bounds[HIGH], len(table.source)
    needed = np.zeros(slots + LANES, np.bool_)
    needed[slots - table.outputs : slots] = True
    undecided = np.zeros(slots, np.bool_)
    for slot in range(slots - 1, table.inputs - 1, -1):
        source = table.source[slot]
        if needed[slot] and source >= 0:
            needed[source] |= high[source] > 0
            undecided[slot] = low[source] < 0 < high[source]
        elif needed[slot]:
            for run in range(table.first_run[slot], table.first_run[slot + 1]):
                for place in range(table.offset[run + 1] - table.offset[run]):
                    needed[table.start[run] + place] |= table.weights[table.offset[run] + place] != 0
    free, kept = np.nonzero(low[: table.inputs] < high[: table.inputs])[0], np.nonzero(undecided)[0]
    rows, columns = len(kept) + table.outputs, len(free) + len(kept)
    return free, kept, np.zeros((rows if rows * columns <= MAX_ENTRIES else 0, columns)), np.zeros((4, rows))


@kernel
def _fold_rows(
    table: Table, bounds: Floats, free: Ints, kept: Ints, weights: Floats, rows: Floats, first: int, last: int
) -> None:
    """Write rows of the circuit: substitute back through all that is linear, and stop at the undecided ReLUs."""
    low, high, slots = bounds[LOW], bounds[HIGH], len(table.source)
    coefficients, column = np.zeros(slots + LANES), np.full(slots, -1)
    for index, slot in enumerate(free):
        column[slot] = index
    for index, slot in enumerate(kept):
        column[slot] = len(free) + index
    for row in range(first, last):
        top = table.source[kept[row]] if row < len(kept) else slots - len(weights) + row
        coefficients[top], bias, noise = 1.0, 0.0, 0.0
        for slot in range(top, -1, -1):
            held, source = coefficients[slot], table.source[slot]
            if held == 0:
                continue
            coefficients[slot] = 0.0
            if column[slot] >= 0:
                weights[row, column[slot]] = held
            elif slot < table.inputs:
                bias += held * low[slot]
            elif source < 0:
                bias += held * table.bias[slot]
                noise += abs(held) * bounds[SLACK, slot]
                hand_back(table, slot, held, coefficients)
            elif high[source] > 0:
                coefficients[source] += held
        rows[0, row], rows[1, row], rows[2, row], rows[3, row] = bias, noise, low[top] - noise, high[top] + noise
