"""The arrays that branch and bound works on: a circuit with one polyhedron, a stack of nodes, and scratch space.

Everything is indexed by column: the n inputs, then the m ReLUs, then the polyhedron's r rows.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surefoot.engine.attack import Goals
from surefoot.engine.circuit import Circuit
from surefoot.engine.compiled import LANES, kernel, padded
from surefoot.engine.domain import Domain
from surefoot.engine.table import Ints
from surefoot.network.layers import Floats

LOW, HIGH, SLOPE, MULTIPLIER, CUT = range(5)
"""The rows of a node: the ranges of the inputs and of the ReLUs' inputs; each ReLU's lower slope; the Lagrange
multiplier of each split ReLU, then the weight of each of the polyhedron's rows; the cut's coefficients and constant.
A ReLU is split by setting an end of its range to exactly 0."""

HELD, PASSED, VALUE, MEAN, STEP, BELOW, ABOVE, GAP, CHOSEN, BEST_SLOPE, BEST_MULTIPLIER, BEST_HELD = range(12)
CORNER, PRICE, INVERSE, INFLUENCE, POINT, BEST_POINT = range(12, 18)
SCRATCH_ROWS = 18


class Problem(NamedTuple):
    """Is there a run with every one of the last r columns at most 0?

    Column k ≥ n is bias[k] ± noise[k] plus its row of weights times the values of the columns before it. That row
    starts at weights[offset[k]], and only its places from first[k] to last[k] are not 0. `span` is how far the last
    r columns range at the root.
    """

    n: int
    m: int
    r: int
    width: int
    span: float
    weights: Floats
    offset: Ints
    first: Ints
    last: Ints
    bias: Floats
    noise: Floats
    domain: Domain


def pose(circuit: Circuit, goals: Goals, domain: Domain) -> Iterator[tuple[Problem, Floats]]:
    """For each polyhedron, the problem of reaching it and its root node. They all share one array of weights."""
    n, m = len(circuit.free), len(circuit.neurons)
    edges = list(pairwise(goals.first_row.tolist()))
    width = padded(n + m + max(end - begin for begin, end in edges)) + LANES
    facts = np.array([circuit.bias, circuit.noise, circuit.low, circuit.high])
    weights, places, numbers = _pack(circuit.weights, facts, goals.rows, goals.limits, width)
    for begin, end in edges:
        offset, first, last, bias, noise, span, root = _select(places, numbers, n, m, m + begin, m + end, width)
        root[LOW, :n], root[HIGH, :n] = circuit.lower, circuit.upper
        yield Problem(n, m, end - begin, width, span, weights, offset, first, last, bias, noise, domain), root


@kernel
def _pack(circuit: Floats, facts: Floats, rows: Floats, limits: Floats, width: int) -> tuple[Floats, Ints, Floats]:
    """The ReLUs' rows and then every polyhedron's, at this width and end to end.

    With them come the offset, first and last of each; and its bias, noise, low and high, as in `facts`.
    """
    m = len(circuit) - rows.shape[1]
    count = m + len(rows)
    weights, places, numbers = np.zeros(count * width), np.zeros((3, count), np.int64), np.zeros((4, count))
    for index in range(count):
        offset = places[0, index] = index * width
        if index >= m:
            numbers[0, index], numbers[1, index] = -limits[index - m], 2.0**-44 * abs(limits[index - m]) + 1e-100
        for source in range(index, index + 1) if index < m else range(m, len(circuit)):
            scale = 1.0 if index < m else rows[index - m, source - m]
            if scale != 0:
                for column in range(circuit.shape[1]):
                    weights[offset + column] += scale * circuit[source, column]
                numbers[0, index] += scale * facts[0, source]
                numbers[1, index] += abs(scale) * facts[1, source]
                numbers[2, index] += min(scale * facts[2, source], scale * facts[3, source])
                numbers[3, index] += max(scale * facts[2, source], scale * facts[3, source])
        for column in range(circuit.shape[1]):
            if weights[offset + column] != 0:
                if places[2, index] == 0:
                    places[1, index] = column // LANES * LANES
                places[2, index] = column + 1
    return weights, places, numbers


@kernel
def _select(
    places: Ints, numbers: Floats, n: int, m: int, begin: int, end: int, width: int
) -> tuple[Ints, Ints, Ints, Floats, Floats, float, Floats]:
    """By column, what `_pack` gave for the ReLUs and the rows from `begin` to `end`; their span; and the root node."""
    own, sums, root, span = np.zeros((3, width), np.int64), np.zeros((2, width)), np.zeros((5, width)), 0.0
    for column in range(n, n + m + end - begin):
        index = column - n if column < n + m else column - n - m + begin
        for row in range(3):
            own[row, column] = places[row, index]
        sums[0, column], sums[1, column] = numbers[0, index], numbers[1, index]
        low, high = numbers[2, index], numbers[3, index]
        if column < n + m:
            root[LOW, column], root[HIGH, column], root[SLOPE, column] = low, high, high > -low
        else:
            root[MULTIPLIER, column], span = 1 / (end - begin), max(span, high - low)
    return own[0], own[1], own[2], sums[0], sums[1], span, root
