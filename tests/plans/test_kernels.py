import numpy as np
import pytest
from scipy.optimize import linprog

from surefoot.plans.moves import allowed_moves
from surefoot.plans.networks.kernels.bounds import neuron_bounds, upper_bound
from surefoot.plans.networks.kernels.margins import evaluate
from surefoot.plans.networks.kernels.shrinking import prices_of
from surefoot.plans.networks.kernels.simplex import lagrangian, solve_relaxation
from surefoot.plans.networks.problem import prepare
from surefoot.plans.piecewise_moves import RULES, cost_of, stops_of
from surefoot.plans.task import Task
from tests.plans.worlds import random_world


def test_the_simplex_agrees_with_scipy():
    rng, solvable = np.random.default_rng(0), 0
    for _ in range(150):
        sizes = rng.integers(1, 5, rng.integers(1, 8))
        first, width = np.r_[0, sizes.cumsum()], sizes.sum()
        costs, rows = rng.integers(0, 5, width) / 4, rng.integers(-3, 4, (rng.integers(1, 6), width)) / 2
        sums = np.repeat(np.eye(len(sizes)), sizes, axis=1)
        truth = linprog(costs, -rows, np.zeros(len(rows)), sums, np.ones(len(sizes)))
        solved, weights, multipliers = solve_relaxation(first, costs, rows)
        assert solved == truth.success
        solvable += solved
        if solved:
            assert weights @ costs == pytest.approx(truth.fun, abs=1e-8)
            assert (rows @ weights).min() >= -1e-8
            assert truth.fun - 1e-8 <= lagrangian(first, costs, rows, multipliers)[0] <= truth.fun + 1e-12
        else:
            assert lagrangian(first, 0 * costs, rows, multipliers)[0] > 0
    assert 30 < solvable < 140


@pytest.mark.parametrize("seed", range(10))
def test_pieces_and_bounds_hold_at_every_move(folder, seed):
    world, rng = random_world(folder, seed, mixed=True), np.random.default_rng(seed)
    classifier, cutoff = world.model.classifier, 1.2
    task = Task((classifier,), (classifier.favourable,), classifier.features, world.person, 0.2, world.noise)
    problem = prepare(task, allowed_moves(task, np.inf))
    margins, stops = problem.margins, stops_of(problem.outer, *problem.moves.box)
    scenario, form = rng.random(margins.inputs), np.zeros(margins.weights.shape[1])
    prices = prices_of(stops, np.zeros((0, 1)), np.zeros(len(stops.table) - RULES), cutoff)
    neurons = neuron_bounds(margins, stops, prices, scenario)
    constant = upper_bound(margins, neurons, rng.normal(size=len(form)), 0, form)
    for cost, point in world.reachable():
        positions, region = problem.moves.positions(point), task.noise_box(point)
        assert problem.moves.point(positions) == point
        assert cost_of(stops_of(problem.outer, positions, positions)) == pytest.approx(cost)
        vector = region.lower.copy()
        vector[problem.free] += scenario * (region.upper - region.lower)[problem.free]
        assert problem.margin(positions, scenario) == pytest.approx(classifier.margins(vector, task.targets[0]))
        values = evaluate(margins, problem.noise_ends(positions), scenario)
        sums = margins.weights @ values[: len(form)] + margins.bias
        if cost <= cutoff:
            assert np.all((neurons.low <= sums[: margins.relus]) & (sums[: margins.relus] <= neurons.high))
            assert sums[margins.relus] <= form[: margins.inputs] @ values[: margins.inputs] + constant
