"""A lower bound on cost for networks that are too wide for many nodes of any tree.

A plan within some cost spreads a budget of 1 over its stops' prices, so few features can move far at once. A chord over
each ReLU's whole range forgets that. Here each ReLU keeps its state at home, and each stop is charged for the kinks
that it alone would cross if it had the whole budget. With weights w ≥ 0 and Σ w·price ≤ 1,

    max(−distance + Σ w·rise, 0)  ≤  Σ w·max(rise − price·distance, 0).

So the margin has an upper bound with one term for each stop. It joins the rules in the relaxation of the moves.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefoot.engine.networks.reduce import reduce
from surefoot.graph.layers import Floats
from surefoot.plans.networks.incumbent import Incumbent
from surefoot.plans.networks.kernels.margins import evaluate
from surefoot.plans.networks.kernels.simplex import lagrangian, solve_relaxation
from surefoot.plans.networks.problem import Problem, joint_network, margin_rows
from surefoot.plans.piecewise_moves import COST, HIGH, LOW, RULES, Stops, snap
from surefoot.plans.task import Task

FIRST_LEVEL = 0.65
"""The share of the best plan's cost that is tried first: about where the bound ends, on 100 features."""
CUTS = 2
"""A third cut at one level adds almost nothing."""


class Crossings(NamedTuple):
    """Over the plans whose prices sum to 1 or less, a ReLU with input z gives at most  on·z + slop + Σ w·beyond."""

    on: Floats
    slop: Floats
    beyond: Floats


def crossings(problem: Problem, home: Floats, moves: Floats, prices: Floats) -> Crossings:
    """`home` holds the inputs at the stops of price 0, and each row of `moves` what one stop adds to them."""
    margins, inputs, relus = problem.margins, problem.inputs, problem.margins.relus
    values = np.zeros((1 + len(moves), inputs + relus))
    values[0, :inputs], values[1:, :inputs] = home, moves
    on, slop, beyond = np.zeros(relus), np.zeros(relus), np.zeros((len(moves), relus))
    for done, (stage, (read, weights)) in enumerate(zip(problem.stages[:-1], problem.blocks, strict=False)):
        sums, held = values[:, read] @ weights.T, margins.weights[stage, : inputs + stage.start].copy()
        for earlier, (columns, block) in zip(problem.stages[1:done][::-1], problem.blocks[1:done][::-1], strict=True):
            held[:, columns] += held[:, inputs:][:, earlier] * on[earlier] @ block
        held, before = held[:, inputs:], slice(stage.start)
        at_home, error = sums[0] + margins.bias[stage], margins.noise[stage] + np.abs(held) @ slop[before]
        sign = np.where(at_home > 0, -1.0, 1.0)
        rises = sign * sums[1:] + beyond[:, before] @ np.maximum(sign[:, None] * held, 0.0).T
        on[stage], slop[stage] = at_home > 0, margins.noise[stage] + np.maximum(error - np.abs(at_home), 0.0)
        beyond[:, stage] = np.maximum(rises - prices[:, None] * np.maximum(np.abs(at_home) - error, 0.0), 0.0)
        sums[0] = at_home
        values[:, inputs:][:, stage] = sums * on[stage]
    return Crossings(on, slop, beyond)


def cut(problem: Problem, stops: Stops, prices: Floats, scenario: Floats, values: Floats) -> Floats:
    """Each stop's term in a bound on the margin that is lowest in `values`. Lines below ReLUs are tight there."""
    margins, inputs, relus = problem.margins, problem.inputs, problem.margins.relus
    fed, owners = np.flatnonzero(stops.feeds >= 0), np.repeat(stops.first[:-1], np.diff(stops.first))
    low, high = stops.table[LOW, fed], stops.table[HIGH, fed]
    placed = np.zeros((len(prices), inputs))
    placed[fed, stops.feeds[fed]] = low + scenario[stops.feeds[fed]] * (high - low)
    homes = np.lexsort((prices, owners))[owners]
    moves = placed - placed[homes]
    moving = np.flatnonzero(moves.any(axis=1))
    on, slop, beyond = crossings(problem, placed[np.unique(homes)].sum(axis=0), moves[moving], prices[moving])
    row = relus + values[inputs + relus : inputs + len(margins.bias)].argmin()
    held, constant = margins.weights[row].copy(), margins.bias[row] + margins.noise[row]
    for stage, (read, weights) in zip(problem.stages[-2::-1], problem.blocks[::-1], strict=True):
        own = held[inputs:][stage]
        passed = own * np.where(own > 0, on[stage], values[inputs:][stage] > 0)
        constant += passed @ margins.bias[stage] + np.abs(passed) @ margins.noise[stage]
        held[read] += passed @ weights
    lifted = np.maximum(held[inputs : inputs + relus], 0.0)
    terms = placed @ held[:inputs]
    terms[moving] += beyond @ lifted
    terms[: stops.first[1]] += constant + slop @ lifted
    return terms


@np.errstate(all="ignore")
def cost_bound(incumbent: Incumbent[Problem], cutoff: float, levels: int) -> float:
    """No robust plan costs less. A lower budget gives a tighter cut, so bisect for the highest that is ruled out."""
    lower, upper = 0.0, cutoff
    level = FIRST_LEVEL * cutoff if incumbent.plan else cutoff
    for _ in range(levels):
        bound = _bound_within(incumbent, level)
        lower, upper = max(lower, min(bound, level)), level if bound < level else upper
        if lower >= cutoff and (incumbent.plan or bound > cutoff):  # A plan may cost just the budget, even one of 0.
            return cutoff if incumbent.plan else np.inf
        level = cutoff if upper == cutoff <= bound else (lower + min(upper, max(bound, level))) / 2
    return lower


def _bound_within(incumbent: Incumbent[Problem], level: float) -> float:
    """A bound for the plans that cost `level` or less. Each further cut aims at the cheapest point under the last."""
    problem = incumbent.problem
    stops, prices = problem.affordable(level)
    first, costs, rows = stops.first, stops.table[COST], stops.table[RULES:]
    bound, point = 0.0, problem.moves.positions(incumbent.plan.point) if incumbent.plan else incumbent.home
    for done in range(CUTS):
        if incumbent.settings.remaining <= 0:
            break
        scenario = problem.attack(point, incumbent.pool[-1:])[1]
        values = evaluate(problem.margins, problem.noise_ends(point if done else incumbent.home), scenario)
        if not np.isfinite(terms := cut(problem, stops, prices, scenario, values)).all():
            break
        solved, weights, multipliers = solve_relaxation(first, costs, rows := np.vstack([rows, terms]))
        bound = max(bound, lagrangian(first, costs, rows, multipliers)[0])
        if not solved:
            break
        point = snap(problem.outer, stops, np.add.reduceat(weights * stops.at, first[:-1]))
    return bound


def float_cover(task: Task) -> float:
    """About how much margin a proof leaves for rounding, judged at the person's own point."""
    circuit = reduce(joint_network(task), replace(task, delta=0.0).noise_box(task.original))
    return (
        0.0 if circuit is None else float((np.abs(margin_rows(task)[0]) @ circuit.noise[len(circuit.neurons) :]).max())
    )
