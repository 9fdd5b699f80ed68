"""The arrays that branch and bound works on: a circuit with one polyhedron, and its nodes.

Everything is indexed by column: the n inputs, then the m ReLUs, then the polyhedron's r rows.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import LANES, TINY, Ints, helper, kernel, padded
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.domain import Domain
from surefoot.engine.networks.gradient_attack import Goals
from surefoot.graph.layers import Floats

LOW, HIGH, SLOPE, MULTIPLIER, CUT = range(5)
"""The rows of a node: the ranges of the inputs and of the ReLUs' inputs; each ReLU's lower slope; the Lagrange
multiplier of each split ReLU, then the weight of each of the polyhedron's rows; the cut's coefficients and constant.
A ReLU is split by setting an end of its range to exactly 0. If it reads only inputs, its column follows the cut's
constant until the node has been bounded."""

LEVEL = 2
"""So many places after the cut's constant, a node counts the splits above it."""

LIMIT_ROUNDING = 2.0**-44
"""The noise of a polyhedron's limit, as a share of it: room for the checker's outward rounding."""

SPARSE_FROM, SPARSE_SHARE = 2**16, 0.25
"""Rows are also listed weight by weight if they span so many places, and at most this share of those is not 0."""


class Entries(NamedTuple):
    """Row i has the weights values[first[i] : first[i + 1]], on those `columns`. All are empty for a dense circuit."""

    first: Ints
    columns: NDArray[np.uint32]
    values: Floats


_DENSE = Entries(np.zeros(0, np.int64), np.zeros(0, np.uint32), np.zeros(0))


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
    entries: Entries


@helper
def entries_of(problem: Problem, column: int) -> range:
    row = problem.offset[np.uintp(column)] // problem.width
    return range(problem.entries.first[row], problem.entries.first[row + 1])


class _Rows(NamedTuple):
    """For each of some rows, what `Problem` says of it, and its range at the root."""

    offset: Ints
    first: Ints
    last: Ints
    bias: Floats
    noise: Floats
    low: Floats
    high: Floats


def pose(circuit: Circuit, goals: Goals, domain: Domain) -> Iterator[tuple[Problem, Floats]]:
    """For each polyhedron, the problem of reaching it and its root node. They all share one array of weights."""
    n, m = len(circuit.free), len(circuit.neurons)
    edges = list(pairwise(goals.first_row.tolist()))
    width = padded(n + m + max(end - begin for begin, end in edges)) + LANES
    weights, rows = _pack(circuit.weights, circuit.bias, circuit.noise, circuit.low, circuit.high, goals, width)
    entries = _entries(weights, rows, width) if len(weights) >= SPARSE_FROM else _DENSE
    for begin, end in edges:
        own, span, root = _select(rows, n, m, m + begin, m + end, width)
        root[LOW, :n], root[HIGH, :n] = circuit.lower, circuit.upper
        places = own.offset, own.first, own.last
        yield Problem(n, m, end - begin, width, span, weights, *places, own.bias, own.noise, domain, entries), root


def _entries(weights: Floats, rows: _Rows, width: int) -> Entries:
    """Convolutions and poolings leave rows that are nearly all zeros, between weights that lie far apart."""
    spanned = (rows.last - rows.first).sum()
    if spanned < SPARSE_FROM or np.count_nonzero(used := weights != 0) > SPARSE_SHARE * spanned:
        return _DENSE
    places = np.flatnonzero(used)
    first = np.searchsorted(places, np.append(rows.offset, len(weights)))
    return Entries(first, (places % width).astype(np.uint32), weights[places])


@kernel
def _zero_rows(count: int) -> _Rows:
    ints, floats = np.zeros((3, count), np.int64), np.zeros((4, count))
    return _Rows(ints[0], ints[1], ints[2], floats[0], floats[1], floats[2], floats[3])


@kernel
def _pack(
    circuit: Floats, bias: Floats, noise: Floats, low: Floats, high: Floats, goals: Goals, width: int
) -> tuple[Floats, _Rows]:
    """The ReLUs' rows and then every polyhedron's, at this width and end to end."""
    m = len(circuit) - goals.rows.shape[1]
    count = m + len(goals.rows)
    weights, rows = np.zeros(count * width), _zero_rows(count)
    for index in range(count):
        offset = rows.offset[index] = index * width
        if index >= m:
            limit = goals.limits[index - m]
            rows.bias[index], rows.noise[index] = -limit, LIMIT_ROUNDING * abs(limit) + TINY
        for source in range(index, index + 1) if index < m else range(m, len(circuit)):
            scale = 1.0 if index < m else goals.rows[index - m, source - m]
            if scale != 0:
                for column in range(circuit.shape[1]):
                    weights[offset + column] += scale * circuit[source, column]
                rows.bias[index] += scale * bias[source]
                rows.noise[index] += abs(scale) * noise[source]
                rows.low[index] += min(scale * low[source], scale * high[source])
                rows.high[index] += max(scale * low[source], scale * high[source])
        for column in range(circuit.shape[1]):
            if weights[offset + column] != 0:
                if rows.last[index] == 0:
                    rows.first[index] = column // LANES * LANES
                rows.last[index] = column + 1
    return weights, rows


@kernel
def _select(rows: _Rows, n: int, m: int, begin: int, end: int, width: int) -> tuple[_Rows, float, Floats]:
    """By column, the ReLUs' rows and those from `begin` to `end`; the span of the latter; and the root node."""
    own, root, span = _zero_rows(width), np.zeros((CUT + 1, width)), 0.0
    for column in range(n, n + m + end - begin):
        index = column - n if column < n + m else column - n - m + begin
        own.offset[column], own.first[column] = rows.offset[index], rows.first[index]
        own.last[column], own.bias[column], own.noise[column] = rows.last[index], rows.bias[index], rows.noise[index]
        low, high = rows.low[index], rows.high[index]
        if column < n + m:
            root[LOW, column], root[HIGH, column], root[SLOPE, column] = low, high, high > -low
        else:
            root[MULTIPLIER, column], span = 1 / (end - begin), max(span, high - low)
    return own, span, root
