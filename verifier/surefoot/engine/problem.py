"""The arrays that branch and bound works on: a circuit with one polyhedron, a stack of nodes, and scratch space.

Everything is indexed by column: the n inputs, then the m ReLUs, then the polyhedron's r rows.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.circuit import Circuit
from surefoot.engine.compiled import LANES, kernel, padded
from surefoot.engine.domain import Domain
from surefoot.engine.table import Ints
from surefoot.network.layers import Floats
from surefoot.network.query import Polyhedron

LOW, HIGH, SLOPE, MULTIPLIER, CUT = range(5)
"""The rows of a node: the ranges of the inputs and of the ReLUs' inputs; each ReLU's lower slope; the Lagrange
multiplier of each split ReLU, then the weight of each of the polyhedron's rows; the cut's coefficients and constant.
A ReLU is split by setting an end of its range to exactly 0."""

HELD, PASSED, VALUE, MEAN, STEP, BELOW, ABOVE, GAP, CHOSEN, BEST_SLOPE, BEST_MULTIPLIER, BEST_HELD = range(12)
CORNER, PRICE, RATIO, INVERSE, INFLUENCE, POINT, BEST_POINT = range(12, 19)
SCRATCH_ROWS = 19


class Problem(NamedTuple):
    """Is there a run with every one of the last r columns at most 0?

    Column k ≥ n is bias[k] ± noise[k] plus its row of weights times the values of the columns before it. That row is
    weights[(k − n) · width :], and only its places from first[k] to last[k] are not 0. `scale` is 1 over a column's
    range at the root.
    """

    n: int
    m: int
    r: int
    width: int
    weights: Floats
    first: Ints
    last: Ints
    bias: Floats
    noise: Floats
    scale: Floats
    domain: Domain


def pose(circuit: Circuit, polyhedron: Polyhedron, domain: Domain) -> tuple[Problem, Floats]:
    """The problem of reaching a polyhedron, and its root node."""
    n, m, r = len(circuit.free), len(circuit.neurons), len(polyhedron.limits)
    width = padded(n + m + r) + LANES
    outputs = np.array([circuit.bias[m:], circuit.noise[m:], circuit.high[m:] - circuit.low[m:]])
    bias, noise, scale = np.zeros((3, width))
    bias[n : n + m], noise[n : n + m] = circuit.bias[:m], circuit.noise[:m]
    bias[n + m : n + m + r] = polyhedron.rows @ outputs[0] - polyhedron.limits
    noise[n + m : n + m + r], ranges = outputs[1:] @ np.abs(polyhedron.rows).T
    noise[n + m : n + m + r] += 2.0**-44 * np.abs(polyhedron.limits) + 1e-100
    root = np.zeros((5, width))
    root[LOW, :n], root[HIGH, :n] = circuit.lower, circuit.upper
    root[LOW, n : n + m], root[HIGH, n : n + m] = circuit.low[:m], circuit.high[:m]
    root[SLOPE] = root[HIGH] > -root[LOW]
    root[MULTIPLIER, n + m : n + m + r] = 1 / r
    scale[n : n + m + r] = 1 / np.concatenate([circuit.high[:m] - circuit.low[:m], ranges + 1e-100])
    weights, first, last = _pack(circuit.weights[:m], polyhedron.rows @ circuit.weights[m:], n, width)
    return Problem(n, m, r, width, weights, first, last, bias, noise, scale, domain), root


@kernel
def _pack(relus: Floats, goals: Floats, n: int, width: int) -> tuple[Floats, Ints, Ints]:
    m = len(relus)
    weights = np.zeros((m + len(goals)) * width)
    first, last = np.zeros(width, np.int64), np.zeros(width, np.int64)
    for index in range(m + len(goals)):
        for column, weight in enumerate(relus[index] if index < m else goals[index - m]):
            if weight != 0:
                weights[index * width + column] = weight
                if last[n + index] == 0:
                    first[n + index] = column // LANES * LANES
                last[n + index] = column + 1
    return weights, first, last
