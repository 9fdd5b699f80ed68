"""Branch and bound over the moves.

Each box of plans is bounded in one scenario, chosen afresh for that box: the worst case of its most promising plan.
So the adversary adapts as the boxes shrink, and the network is never copied once for each scenario.
"""

import math

import numpy as np

from surefoot.engine.compiled import Ints
from surefoot.engine.settings import TOO_THIN
from surefoot.plans.networks.incumbent import THINNEST, TIE, Incumbent
from surefoot.plans.networks.kernels.nodes import Nodes, empty_nodes, examine, split_nodes
from surefoot.plans.networks.problem import Problem
from surefoot.plans.piecewise_moves import snap, stops_of

MEMORY = 40e6
"""Bytes of open boxes beyond which the search goes depth first, so as to close more than it opens."""

PATIENCE = 5000
"""Boxes to examine in the hope of a plan that is cheaper than all that were set aside."""

MOST_UNPRINTABLE = 40
"""After so many candidates without decimals that obey the rules, a box whose candidate has none is set aside."""

BATCH_WORK = 3e7
"""About how many multiplications pass between two looks at the clock."""


class Tree:
    """The boxes that may still hold a plan that is cheaper, by the share `gap`, than the incumbent's.

    `floor` is the least cost of the plans that were set aside without being proved or ruled out. `demand` is the margin
    that boxes must allow, which is 0 for as long as they count towards the lower bound.
    """

    def __init__(self, incumbent: Incumbent[Problem], gap: float) -> None:
        self.incumbent, self.gap, self.problem = incumbent, gap, incumbent.problem
        lower, upper = self.problem.moves.box
        self.nodes = empty_nodes(64, len(lower), self.problem.margins.inputs)
        self.nodes.lower[0], self.nodes.upper[0], self.nodes.bound[0] = lower, upper, 0.0
        self.nodes.scenario[0] = 0.5
        self.capacity = MEMORY / sum(column[0].nbytes for column in self.nodes)
        weights = self.problem.margins.weights
        self.batch = int(np.clip(BATCH_WORK / (weights.size * weights.shape[1] / 8 + 2e4), 1, 512))
        self.floor, self.demand, self.stuck = math.inf, 0.0, 0
        self.examined, self.next_descent = 0, 1
        self._examine(np.zeros(1, dtype=np.int64))

    @property
    def cutoff(self) -> float:
        return self.incumbent.cutoff(self.gap)

    @property
    def lower_bound(self) -> float:
        """No robust plan among the moves costs less. Infinite if there is none within the budget."""
        dropped = math.inf if self.incumbent.plan is None else self.cutoff
        return max(min(dropped, self.floor, float(self.nodes.bound.min())), 0.0)

    @property
    def closed(self) -> bool:
        lowest = self.nodes.bound.min()
        return bool(lowest > self.cutoff or (self.incumbent.plan is not None and max(lowest, 0) >= self.cutoff))

    def grow(self) -> None:
        """Split a batch of boxes: those with the lowest bounds or, when memory is short, the smallest."""
        bound = self.nodes.bound
        bound[bound > self.cutoff] = np.inf
        waiting = np.flatnonzero(bound < np.inf)
        count = min(self.batch, max(len(waiting) // 4, 8))
        if len(waiting) > count:
            keys = bound[waiting] if len(waiting) < self.capacity else -self.nodes.depth[waiting]
            waiting = waiting[np.argpartition(keys, count)[:count]]
        for leaf in waiting[self.nodes.variable[waiting] < 0]:
            self._settle(leaf)
        parents = waiting[self.nodes.variable[waiting] >= 0]
        siblings = self._vacancies(len(parents))
        split_nodes(self.nodes, parents, siblings)
        self._examine(np.concatenate([parents, siblings]))

    def _vacancies(self, count: int) -> Ints:
        if len(vacant := np.flatnonzero(self.nodes.bound == np.inf)) >= count:
            return vacant[:count]
        more = empty_nodes(len(self.nodes.bound) // 2 + count, self.nodes.lower.shape[1], self.problem.margins.inputs)
        self.nodes = Nodes._make(map(np.concatenate, zip(self.nodes, more, strict=True)))
        return self._vacancies(count)

    def _examine(self, batch: Ints) -> None:
        nodes, problem, guesses = self.nodes, self.problem, self.incumbent.random_corners(len(batch))
        examine(problem.outer, problem.margins, nodes, batch, guesses, self.incumbent.pool, (self.cutoff, self.demand))
        self.examined += len(batch)
        if len(batch := batch[nodes.bound[batch] < np.inf]):
            self._harvest(batch)
            self._set_aside_thin(batch)

    def _harvest(self, batch: Ints) -> None:
        """Offer the cheapest plan that has survived its attack. Now and then, search around the nearest miss.

        If that one all but survives, the local search has been asking for more margin than is cheap to give.
        """
        nodes, incumbent = self.nodes, self.incumbent
        good = batch[(nodes.margin[batch] >= incumbent.clearance) & (nodes.cost[batch] <= self.cutoff)]
        if len(good):
            positions = nodes.point[good[nodes.cost[good].argmin()]]
            before, rounded = incumbent.unprintable, incumbent.rounded(positions)
            if incumbent.unprintable > max(before, MOST_UNPRINTABLE):
                self.floor, nodes.bound[good] = float(nodes.bound[good].min(initial=self.floor)), np.inf
            elif rounded is None or incumbent.offer(rounded) != "proved" or not self.problem.moves.discrete:
                incumbent.search_from([positions])
        elif self.examined >= self.next_descent:
            self.next_descent = self.examined + self.examined // 10 + 100
            nearest = batch[nodes.margin[batch].argmax()]
            if nodes.margin[nearest] > -incumbent.least_aim / 100:
                incumbent.least_aim /= 4
            incumbent.search_from([nodes.point[nearest]])

    def _set_aside_thin(self, batch: Ints) -> None:
        """Give up on boxes in which no margin can be proved, unless trying each plan could still raise the bound.

        While such boxes keep the question open, the bound is soon frozen, and only provable margins are sought.
        """
        nodes = self.nodes
        thin = batch[nodes.headroom[batch] <= self.incumbent.thin - TIE]
        if self.problem.moves.discrete:
            thin = thin[nodes.bound[thin] >= self.floor]
        self.floor = float(nodes.bound[thin].min(initial=self.floor))
        nodes.bound[thin] = np.inf
        self.stuck = self.stuck + len(batch) if self.floor < self.cutoff else 0
        if self.stuck > PATIENCE:
            self.floor, self.demand = self.lower_bound, max(self.incumbent.thin, THINNEST)

    def _settle(self, leaf: int) -> None:
        """Close a box that cannot be split. Only a single plan can be ruled out by trying it."""
        stops = stops_of(self.problem.outer, self.nodes.lower[leaf], self.nodes.upper[leaf])
        single = len(stops.at) == len(self.problem.outer.whole)
        if not single:
            self.incumbent.reason = self.incumbent.reason or TOO_THIN
        if not single or self.incumbent.offer(snap(self.problem.outer, stops, self.nodes.point[leaf])) == "undecided":
            self.floor = min(self.floor, float(self.nodes.bound[leaf]))
        self.nodes.bound[leaf] = np.inf
