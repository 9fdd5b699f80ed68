"""The complete search: split the options of one variable at a time, until each part is ruled out or is one choice."""

import heapq
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints
from surefoot.graph.layers import Floats
from surefoot.plans.trees.incumbent import Incumbent
from surefoot.plans.trees.kernels.bounds import examine

SWEEPS = 20
"""The most passes of messages at one node."""

KICKS = 30
"""Of the local search, after a node has led it to a better plan."""

CROWD = 100_000
"""With more nodes open than this, the newest comes first, so that their number stops growing."""


class Node(NamedTuple):
    """The options that are `alive` hold no plan that costs less than `least`. The rest are its parent's guesses."""

    rank: tuple[float, ...]
    least: float
    alive: NDArray[np.bool_]
    choice: Ints
    cell: Ints
    prices: Floats


class Tree:
    """Nodes come by their promise while there is no plan, then by their bound. `floor` bounds what was left open."""

    def __init__(self, incumbent: Incumbent) -> None:
        self.incumbent, self.examined, self.floor = incumbent, 0, math.inf
        terms, margins = incumbent.problem.options.terms, len(incumbent.problem.trees.constant)
        prices = np.append(np.zeros(terms.shape[1]), np.full(margins, 1 / margins))
        self.open = [Node((), 0.0, np.ones(len(terms), dtype=bool), incumbent.home, incumbent.cell, prices)]
        self._by_cost = False

    @property
    def lower_bound(self) -> float:
        ruled_out = math.inf if self.incumbent.plan is None else self.incumbent.cutoff
        return min(self.floor, ruled_out, *(node.least for node in self.open))

    def grow(self) -> None:
        incumbent = self.incumbent
        if incumbent.plan is not None and not self._by_cost:
            self._by_cost = True
            self.open = sorted(node._replace(rank=(0, node.least, -at)) for at, node in enumerate(self.open))
        node = heapq.heappop(self.open)
        if node.least > incumbent.cutoff:
            return
        alive, choice, cell, prices = node.alive, node.choice.copy(), node.cell.copy(), node.prices.copy()
        least, bound, margin, variable, option = examine(
            incumbent.problem, alive, choice, cell, prices, incumbent.cutoff, SWEEPS
        )
        self.examined += 1
        if least == math.inf:
            return
        if variable < 0:
            choice = np.flatnonzero(alive)
            if incumbent.worst(choice, cell)[0] >= 0:
                self.floor = min(self.floor, incumbent.offer(choice, cell))
            return
        if self.examined & (self.examined - 1) == 0 or self.examined % 16 == 0:
            incumbent.cell = cell
            incumbent.search_from(choice, alive, KICKS)
        least, first = max(least, node.least), incumbent.problem.options.first
        for dropped in (slice(first[variable], option), slice(option, first[variable + 1])):
            part, likely = alive.copy(), not dropped.start <= choice[variable] < dropped.stop
            part[dropped] = False
            order = -2 * self.examined - 2 * CROWD - likely
            rank = (-1, order) if len(self.open) > CROWD else (0, least if self._by_cost else -margin - bound, order)
            heapq.heappush(self.open, Node(rank, least, part, choice, cell, prices))
