"""The vector kernels, against an LP solver and against the checker's own arithmetic."""

import numba
import numpy as np
import pytest
from scipy.optimize import linprog

from surefoot.engine.networks import knapsack
from surefoot.engine.networks.domain import domain_of
from surefoot.engine.networks.gradient_attack import goals_of
from surefoot.engine.networks.problem import CUT, HIGH, LOW, pose
from surefoot.engine.networks.reduce import reduce
from surefoot.engine.networks.simd import WIDTH, lane_rows, store
from surefoot.engine.networks.tighten import new_tightening, tighten
from surefoot.graph.query import Region
from tests.networks import as_network, random_weights
from tests.oracles import other_class_wins


@numba.njit
def _corner_minima(n, node, corner, held, spare):
    store(spare, 0, knapsack.corner_minimum(n, corner, held, spare, knapsack.prepare_corner(n, node, corner)))
    return spare[0]


@numba.njit
def _tighten(problem, node, in_cut, likely, room):
    return tighten(problem, node, in_cut, likely, room)


def _lp_minimum(row, cut, lower, upper):
    return linprog(row, [cut[:-1]], [-cut[-1]], bounds=list(zip(lower, upper, strict=True))).fun


def _cut(rng, lower, upper, share):
    """It leaves this share of its own range over the box. Some of its slopes are 0."""
    slopes = rng.normal(size=len(lower)) * (rng.random(len(lower)) < 0.85)
    least = np.minimum(slopes * lower, slopes * upper).sum()
    return np.append(slopes, -least - share * np.abs(slopes) @ (upper - lower) - 1e-12)


@pytest.mark.parametrize("n", [1, 2, 5, 23, 200])
@pytest.mark.parametrize("share", [0, 0.01, 0.3, 2])
def test_corner_minima_are_those_of_an_lp(n, share):
    rng = np.random.default_rng(n)
    node, held = np.zeros((5, n + 1)), lane_rows(n)
    lower = node[LOW, :n] = rng.normal(size=n)
    upper = node[HIGH, :n] = lower + rng.exponential(size=n) * (rng.random(n) < 0.9)
    cut = node[CUT] = _cut(rng, lower, upper, share)
    held[:] = rng.normal(size=held.shape) * 10.0 ** rng.integers(-2, 3, held.shape)
    held[:, 0], held[:, 1], held[:, 2] = 0, cut[:n], -cut[:n]
    found = _corner_minima(n, node, knapsack.Corner(*np.zeros((3, n))), held, lane_rows(n))
    for lane in range(WIDTH):
        exact, spread = _lp_minimum(held[:, lane], cut, lower, upper), np.abs(held[:, lane]) @ (upper - lower)
        assert exact - 2 * knapsack.TOLERANCE * spread - 1e-7 <= found[lane] <= exact + 1e-7


@pytest.mark.parametrize("sizes", [(1, 1), (3, 8, 8), (5, 9, 17, 3), (2, 33, 1, 7, 5), (22, 16, 15)])
def test_ranges_are_those_of_one_substitution_and_one_lp_each(sizes):
    rng = np.random.default_rng(len(sizes))
    region = Region(-np.ones(sizes[0]), np.ones(sizes[0]))
    circuit = reduce(as_network(random_weights(3, [*sizes, 2])), region)
    [(problem, node)] = pose(circuit, goals_of(tuple(other_class_wins(2, 0))), domain_of(region))
    n, m, room = problem.n, problem.m, new_tightening(problem)
    cut = node[CUT, : n + 1] = _cut(rng, circuit.lower, circuit.upper, 0.25)
    before = node.copy()
    assert _tighten(problem, node, np.zeros(problem.width), rng.normal(size=problem.width), room)
    low, high = node[LOW, n : n + m], node[HIGH, n : n + m]
    below, above = room.below[n : n + m], room.above[n : n + m]
    gap = np.maximum(np.maximum(low, 0) - above * low, np.maximum(high, 0) - above * high)

    def least(relu, sign):
        held, constant = sign * circuit.weights[relu], sign * circuit.bias[relu] - circuit.noise[relu]
        for other in reversed(range(relu)):
            share = held[n + other]
            passed = share * (below if share > 0 else above)[other]
            constant += min(share, 0) * gap[other] + passed * circuit.bias[other] - abs(passed) * circuit.noise[other]
            held = held + passed * circuit.weights[other]
        return constant + _lp_minimum(held[:n], cut, circuit.lower, circuit.upper)

    for relu in range(m):
        ends = np.array([max(least(relu, 1), before[LOW, n + relu]), max(least(relu, -1), -before[HIGH, n + relu])])
        looser = ends - [low[relu], -high[relu]]
        assert np.all((looser > -1e-7) & (looser < 0.01 * (before[HIGH] - before[LOW])[n + relu]))
    assert m == 0 or (node != before).any()
