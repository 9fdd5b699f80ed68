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
CORNER, PRICE, RATIO, INVERSE, INFLUENCE, POINT, BEST_POINT = range(12, 19)
SCRATCH_ROWS = 19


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
    edges = goals.first_row.tolist()
    width = padded(n + m + max(end - begin for begin, end in pairwise(edges))) + LANES
    weights, extents = _pack(circuit.weights[:m], goals.rows @ circuit.weights[m:], width)
    goal_noise, spans = np.array([circuit.noise[m:], circuit.high[m:] - circuit.low[m:]]) @ np.abs(goals.rows).T
    goal_noise += 2.0**-44 * np.abs(goals.limits) + 1e-100
    goal_bias = goals.rows @ circuit.bias[m:] - goals.limits
    for begin, end in pairwise(edges):
        r = end - begin
        relus, rows = slice(n, n + m), slice(n + m, n + m + r)
        places, numbers, root = np.zeros((3, width), np.int64), np.zeros((2, width)), np.zeros((5, width))
        places[:, relus], places[:, rows] = extents[:, :m], extents[:, m + begin : m + end]
        numbers[:, relus] = circuit.bias[:m], circuit.noise[:m]
        numbers[:, rows] = goal_bias[begin:end], goal_noise[begin:end]
        root[LOW, :n], root[HIGH, :n] = circuit.lower, circuit.upper
        root[LOW, relus], root[HIGH, relus] = circuit.low[:m], circuit.high[:m]
        root[SLOPE] = root[HIGH] > -root[LOW]
        root[MULTIPLIER, rows] = 1 / r
        (offset, first, last), (bias, noise), span = places, numbers, float(spans[begin:end].max())
        yield Problem(n, m, r, width, span, weights, offset, first, last, bias, noise, domain), root


@kernel
def _pack(relus: Floats, goals: Floats, width: int) -> tuple[Floats, Ints]:
    """All rows at this width, end to end; and the offset, first and last of each."""
    count = len(relus) + len(goals)
    weights, extents = np.zeros(count * width), np.zeros((3, count), np.int64)
    for index in range(count):
        extents[0, index] = index * width
        for column, weight in enumerate(relus[index] if index < len(relus) else goals[index - len(relus)]):
            if weight != 0:
                weights[index * width + column] = weight
                if extents[2, index] == 0:
                    extents[1, index] = column // LANES * LANES
                extents[2, index] = column + 1
    return weights, extents
