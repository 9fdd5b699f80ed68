"""Branch and bound over the ReLUs: is there a plan within some cost?

A node is a linear program: the largest margin, over the plans within that cost, in a few scenarios. Each scenario has
its own copy of the network, with undecided ReLUs relaxed to triangles. A node in which no margin reaches 0 is closed.
Otherwise a ReLU is split, until the program's plan truly survives its scenarios. Only then does its worst case join
them, for that subtree alone. If it survives that too, a variable that is not at an allowed position is split.
With many real features this needs far fewer nodes than splitting the moves.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from surefoot.engine.compiled import TINY, Ints
from surefoot.graph.layers import Floats
from surefoot.plans.networks.incumbent import TIE, Incumbent
from surefoot.plans.networks.kernels.bounds import neuron_bounds
from surefoot.plans.networks.kernels.margins import evaluate, worst_case
from surefoot.plans.networks.problem import Problem
from surefoot.plans.networks.tableau import ALLOWANCE, ONE, SHORTFALL, WEIGHTS, Tableau
from surefoot.plans.piecewise_moves import COST, HIGH, LOW, RULES, snap, stops_of

MOST_RELUS, MOST_STOPS, MEMORY = 400, 1500, 150e6
"""Beyond these a dense table is too slow; and the bytes of waiting nodes at which a search is given up."""
WORKING_COPIES = 16
"""What the terms of a node and its ancestors take, in tables."""
STRIDE, NEAR = 0.7, 0.97
"""The next cost lies this share of the way from the bound to the cut-off; from this share of that, all the way."""
PATIENCE = 200
"""After so many nodes, and then twice as many, a cost that is far above the bound gives way to a lower one."""
DESCEND_EVERY = 40
"""The local search starts from a node's plan once in so many nodes, since a dear incumbent makes every cost hard."""
SETBACKS = 4
"""How often a cost may be neither ruled out nor met, before the search ends."""
DUST = 1e-7
"""A weight, or a ReLU's distance from its graph as a share of its range, that is the simplex's rounding error."""
UNPRICED = 0.1
"""What a ReLU's weights towards the margin count in the choice of a split, beside its multiplier."""


@dataclass(frozen=True)
class _Node:
    """Each column of `relus` has the quantities h, h − z and the room under the chord, which is 0 on the chord.

    Of `shapes`: the ends of z's range, −low and high; and how much h weighs in the margin.
    """

    program: Tableau
    scenarios: tuple[Floats, ...]
    relus: Ints
    shapes: Floats


class ReluSplits:
    """Tries rising costs, each depth first. `lower_bound` is the highest that was ruled out."""

    def __init__(self, incumbent: Incumbent[Problem], gap: float) -> None:
        self.incumbent, self.gap, self.problem = incumbent, gap, incumbent.problem
        margins = self.problem.margins
        self.lower_bound, self.ceiling, self.level = 0.0, math.inf, 0.0
        self.examined = self.setbacks = self.began = self.descended = 0
        self.patience = PATIENCE
        self.fits = margins.relus <= MOST_RELUS and len(self.problem.moves.stops.at) <= MOST_STOPS
        self.waiting: list[_Node] = []

    @property
    def closed(self) -> bool:
        return not self.fits or self.setbacks >= SETBACKS

    @np.errstate(all="ignore")
    def step(self, known: float) -> None:
        """Work on one node. `known` is the best lower bound from any search."""
        cutoff = self.incumbent.cutoff(self.gap)
        if not self.waiting or not known <= self.level <= cutoff:
            direct = self.ceiling > cutoff and (self.incumbent.plan is None or known >= NEAR * cutoff)
            self._begin(cutoff if direct else known + STRIDE * (min(cutoff, self.ceiling) - known))
        elif self.incumbent.plan and self.examined > self.began + self.patience and known < self.level / 2:
            self.patience *= 2
            self._begin(known + STRIDE * (self.level - known))
        self.examined += 1
        node, plan = self.waiting.pop(), self.incumbent.plan
        children = self._children(node)
        if children is None or (len(self.waiting) + WORKING_COPIES) * node.program.table.nbytes > MEMORY:
            self.waiting = []
            if self.incumbent.plan is plan:
                self.ceiling, self.setbacks = self.level, self.setbacks + 1
            return
        self.waiting += children
        if not self.waiting:
            self.lower_bound = math.inf if plan is None and self.level == cutoff else self.level

    def _begin(self, level: float) -> None:
        incumbent, problem, self.level, self.began = self.incumbent, self.problem, level, self.examined
        self.stops, self.prices = stops, _ = problem.affordable(self.level)
        homes = np.lexsort((stops.table[COST], np.repeat(stops.first[:-1], np.diff(stops.first))))[stops.first[:-1]]
        terms = np.zeros((1 + len(stops.table) - RULES, WEIGHTS + len(stops.at)))
        terms[:, WEIGHTS:] = np.vstack([-stops.table[COST], stops.table[RULES:]])
        terms[0, ONE] = self.level
        terms[0] /= self.level or 1.0
        program = Tableau.over(stops.first, homes).extended(terms, np.zeros(len(terms)))
        start = problem.moves.positions(incumbent.plan.point) if incumbent.plan else incumbent.home
        root = _Node(program, (), np.zeros((3, 0), dtype=np.int64), np.zeros((3, 0)))
        self.waiting = [self._with_scenario(root, problem.attack(start, incumbent.pool)[1], self.prices)]

    def _children(self, node: _Node) -> list[_Node] | None:
        """None if the node can be neither closed nor split. Its plan has then been offered to the incumbent."""
        margins, stops = self.problem.margins, self.stops
        if (solution := node.program.solve()) is None:
            return [node]
        values, multipliers = solution
        most, losses = node.program.combined(multipliers)
        if most < 0:
            return []
        if not np.isfinite(most + values.sum()):
            return None
        weights = np.maximum(values[WEIGHTS : WEIGHTS + len(stops.at)], 0.0)
        low, high = (
            np.bincount(stops.feeds + 1, weights * stops.table[end], margins.inputs + 1) for end in (LOW, HIGH)
        )
        box, outputs = np.array([low[1:], high[1:] - low[1:]]), slice(margins.inputs + margins.relus, None)
        rivals = len(margins.bias) - margins.relus
        margin = min(evaluate(margins, box, scenario)[outputs][:rivals].min() for scenario in node.scenarios)
        relu = _loosest_relu(node, values, multipliers)
        if margin > 0 or relu < 0:
            if self.examined > self.descended + DESCEND_EVERY:
                self.descended = self.examined
                self.incumbent.search_from([np.add.reduceat(weights * stops.at, stops.first[:-1])])
            scenario = node.scenarios[-1].copy()
            for again in (False, True):  # A failed proof leaves its counterexample in the pool.
                if worst_case(margins, box, scenario, self.incumbent.pool, 0.0)[0] < min(margin, 0.0) - TIE:
                    return [self._with_scenario(node, scenario, np.minimum(losses / (most + TINY), 1 / DUST))]
                if not again and (parts := self._split_variable(node, weights)):
                    return parts
            return None
        halves = [replace(node, program=node.program.copy()), node]
        for half, quantity in zip(halves, node.relus[:2, relu], strict=True):
            half.program.zero[quantity] = True
        return halves

    def _with_scenario(self, node: _Node, scenario: Floats, prices: Floats) -> _Node:
        """Add a copy of the network. Each undecided ReLU gets an unknown h / high, and decided ones are folded away."""
        margins, stops, program = self.problem.margins, self.stops, node.program
        inputs, relus, fed = margins.inputs, margins.relus, np.flatnonzero(stops.feeds >= 0)
        one, other = (neuron_bounds(margins, stops, each, scenario) for each in (self.prices, prices))
        low, high = np.maximum(one.low, other.low), np.minimum(one.high, other.high)
        undecided = np.flatnonzero(~((low >= 0) | (high <= 0)))
        own = len(program.unknowns) + np.arange(len(undecided))
        values, errors = np.zeros((inputs + relus, len(program.unknowns) + len(own))), np.zeros(inputs + relus)
        start, end = stops.table[LOW, fed], stops.table[HIGH, fed]
        values[stops.feeds[fed], WEIGHTS + fed] = start + scenario[stops.feeds[fed]] * (end - start)
        values[inputs + undecided, own] = high[undecided]
        weights, on = margins.weights[:, : inputs + relus], (low >= 0) & (high > 0)
        sums, noise = np.zeros((len(weights), values.shape[1])), margins.noise.copy()
        for stage in self.problem.stages:
            sums[stage], noise[stage] = weights[stage] @ values, noise[stage] + np.abs(weights[stage]) @ errors
            sums[stage, ONE] += margins.bias[stage]
            passed = stage.start + np.flatnonzero(on[stage])
            values[inputs + passed], errors[inputs + passed] = sums[passed], noise[passed]
        depth, height = -low[undecided], high[undecided]
        above = (values[inputs + undecided] - sums[undecided]) / (depth + height)[:, None]
        room = -above * (1 + height / depth)[:, None] - values[inputs + undecided] / height[:, None]
        room[:, ONE] += 1.0
        goals = sums[relus:] / self.incumbent.scale
        goals[:, ONE], goals[:, SHORTFALL] = goals[:, ONE] - ALLOWANCE, 1.0
        error = [noise[undecided] / (depth + height), noise[undecided] / depth, noise[relus:] / self.incumbent.scale]
        added = len(program.error) + np.arange(3 * len(own)).reshape(3, -1)
        shapes = np.array([depth, height, self.problem.influence[undecided] / self.incumbent.scale])
        program = program.extended(np.vstack([above, room, goals]), np.concatenate(error))
        return _Node(
            program, (*node.scenarios, scenario), np.hstack([node.relus, added]), np.hstack([node.shapes, shapes])
        )

    def _split_variable(self, node: _Node, weights: Floats) -> list[_Node]:
        """Split the variable whose mix of stops is least like an allowed position. If all are such, offer the plan."""
        stops, pieces, starts = self.stops, self.problem.outer, self.stops.first[:-1]
        wanted = np.add.reduceat(weights * stops.at, starts)
        point = snap(pieces, stops, wanted)
        snapped, mixed = stops_of(pieces, point, point), np.add.reduceat(weights * stops.table, starts, axis=1)
        spans = np.maximum.reduceat(stops.table, starts, axis=1) - np.minimum.reduceat(stops.table, starts, axis=1)
        unlike = np.where(spans > 0, np.abs(mixed - snapped.table) / spans, 0.0).max(axis=0)
        unlike += np.add.reduceat(weights * (stops.feeds != np.repeat(snapped.feeds, np.diff(stops.first))), starts)
        for variable in np.argsort(-unlike)[: np.count_nonzero(unlike > DUST)]:
            if halves := self._halves(node, variable, weights, wanted[variable]):
                return halves
        plan = self.incumbent.plan
        self.incumbent.search_from([point])
        if self.incumbent.plan is plan and (rounded := self.incumbent.rounded(point)) is not None:
            self.incumbent.offer(rounded)
        return []

    def _halves(self, node: _Node, variable: int, weights: Floats, wanted: float) -> list[_Node]:
        """Part the pieces that the variable mixes, or else the whole numbers of one. The nearer half comes last."""
        stops, program = self.stops, node.program
        own = np.arange(stops.first[variable], stops.first[variable + 1])
        used = own[weights[own] > DUST / len(own)]
        left, right = used[0], used[-1]
        if stops.piece[left] != stops.piece[right]:
            ends = left + np.flatnonzero(np.diff(stops.piece[left : right + 1]))
            last = ends[np.abs(stops.at[ends] - wanted).argmin()]
            halves, lower_is_near = [program.copy(), program], weights[own[own <= last]].sum() > 0.5
            halves[0].zero[WEIGHTS + own[own > last]] = halves[1].zero[WEIGHTS + own[own <= last]] = True
        elif (
            self.problem.outer.whole[variable]
            and stops.at[left] < wanted < stops.at[right]
            and DUST < wanted % 1 < 1 - DUST
        ):
            same, terms = stops.piece[own] == stops.piece[left], np.zeros((2, 1, len(program.unknowns)))
            terms[:, 0, WEIGHTS + own] = math.floor(wanted) - stops.at[own], stops.at[own] - math.ceil(wanted)
            halves, lower_is_near = [program.extended(row, np.zeros(1)) for row in terms], wanted % 1 < 0.5
            halves[0].zero[WEIGHTS + own[~same & (own > right)]] = True
            halves[1].zero[WEIGHTS + own[~same & (own < left)]] = True
        else:
            return []
        return [replace(node, program=half) for half in (halves[::-1] if lower_is_near else halves)]


def _loosest_relu(node: _Node, values: Floats, multipliers: Floats) -> int:
    """The ReLU that lies furthest above its graph, weighted by what that gains the margin; −1 if all are on it."""
    depth, height, influence = node.shapes
    lift = np.minimum(values[node.relus[0]] * height, values[node.relus[1]] * (depth + height))
    gain = multipliers[node.relus[2]] * (1 / height + 1 / depth) + UNPRICED * influence
    free = (lift > DUST * (depth + height)) & ~node.program.zero[node.relus[:2]].any(axis=0)
    return int(np.where(free, lift * gain, -1.0).argmax()) if free.any() else -1
