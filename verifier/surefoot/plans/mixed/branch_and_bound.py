"""A lower bound on cost, by best-first branch and bound over boxes of the moves.

Every robust plan has margins of at least 0 in every scenario. For one scenario, the checker's bounds give a linear
function above each margin on the box, and so a cut that every plan in it meets. The cheapest point under the cuts and
the rules bounds the box's cost.
"""

import heapq
import math
from dataclasses import dataclass, field, replace

import numpy as np

from surefoot.engine.mixed.branching import influence_of
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region
from surefoot.plans.mixed.local_search import Landscape
from surefoot.plans.networks.incumbent import Incumbent
from surefoot.plans.networks.kernels.relaxation import Relaxed, most_fractional, relax, rows_of
from surefoot.plans.networks.kernels.shrinking import prices_of, shrink
from surefoot.plans.piecewise_moves import HIGH, LOW, Stops, is_empty, snap, stops_of
from surefoot.proof.bounds import Bounds
from surefoot.proof.linear import Linear

ROOM = 1e-12
"""The share of an input's size by which its range and its terms are widened, for the arithmetic of the moves."""
KEPT_CUTS = 6
ROUNDS, WORTHWHILE = 4, 0.8
"""A box is bounded again while that leaves this share, or less, of the way from its bound to the cut-off."""
NARROWEST = 1e-9
"""The share of a variable's range below which it is not split."""
SEARCH_EVERY = 200


@dataclass(order=True)
class _Node:
    bound: float
    box: Floats = field(compare=False)
    cuts: Floats = field(compare=False)
    scenario: Floats = field(compare=False)


class Tree:
    """Looks for plans that cost at most `ceiling`, and less than the incumbent by the share `gap`.

    `floor` is the least bound of the boxes that could be neither split nor decided.
    """

    def __init__(self, incumbent: Incumbent[Landscape], gap: float, ceiling: float = math.inf) -> None:
        self.landscape = landscape = incumbent.problem
        self.incumbent, self.gap, self.ceiling = incumbent, gap, ceiling
        self.pieces, self.floor, self.examined = landscape.moves.outer, math.inf, 0
        start = landscape.moves.positions(incumbent.plan.point) if incumbent.plan else incumbent.home
        no_cuts = np.zeros((0, 2 * landscape.inputs + 1))
        self.waiting = [_Node(0.0, landscape.moves.box.copy(), no_cuts, landscape.attack(start, incumbent.pool)[1])]

    @property
    def cutoff(self) -> float:
        return min(self.ceiling, self.incumbent.cutoff(self.gap))

    @property
    def closed(self) -> bool:
        return not self.waiting or self.waiting[0].bound > self.cutoff

    @property
    def lower_bound(self) -> float:
        dropped = self.cutoff if self.incumbent.plan or self.ceiling < math.inf else math.inf
        return min(dropped, self.floor, math.inf if self.closed else self.waiting[0].bound)

    def grow(self, nodes: int) -> None:
        """Raises `TimeoutError` past the deadline, and the bound then still holds."""
        for _ in range(nodes):
            if self.closed:
                return
            if self.incumbent.settings.remaining <= 0:
                raise TimeoutError
            children = self._examine(replace(self.waiting[0], box=self.waiting[0].box.copy()))
            heapq.heappop(self.waiting)
            for child in children:
                heapq.heappush(self.waiting, child)

    def _examine(self, node: _Node) -> list[_Node]:
        """The node's halves; none if it holds no plan within the cut-off."""
        self.examined += 1
        influence, before = np.zeros(self.landscape.inputs), -np.inf
        for done in range(ROUNDS + 1):
            stops = stops_of(self.pieces, *node.box)
            if is_empty(stops) or (relaxed := relax(stops, node.cuts)).bound > self.cutoff:
                return []
            node.bound, point = max(node.bound, relaxed.bound), snap(self.pieces, stops, relaxed.wanted)
            if done == ROUNDS or (done and self.cutoff - node.bound >= WORTHWHILE * (self.cutoff - before)):
                break
            before = node.bound
            if len(node.cuts):
                margin, node.scenario = self.landscape.attack(point, node.scenario[None], hard=False)
                if margin > self.incumbent.clearance and (rounded := self.incumbent.rounded(point)) is not None:
                    self.incumbent.offer(rounded)
            if node.bound > self.cutoff:
                return []
            shrink(stops, prices_of(stops, node.cuts, relaxed.multipliers, self.cutoff), 1.0, *node.box)
            if is_empty(stops := stops_of(self.pieces, *node.box)):
                return []
            cuts, influence = self._cuts(
                stops, prices_of(stops, node.cuts, relaxed.multipliers, self.cutoff), node.scenario
            )
            node.cuts = np.vstack([node.cuts[-KEPT_CUTS:], cuts])
        if self.examined % SEARCH_EVERY == 0:
            self.incumbent.search_from([point])
        return self._halves(node, stops, relaxed, point, influence)

    def _cuts(self, stops: Stops, prices: Floats, scenario: Floats) -> tuple[Floats, Floats]:
        """A cut for each margin; and for each input, how much it adds to the looseness of the weakest."""
        landscape, size = self.landscape, self.landscape.inputs
        scenario = np.clip(scenario, 1e-9, 1 - 1e-9)
        bounds = self._bounds(stops, prices, scenario)
        try:
            bounds.backward()
        except OverflowError:
            return np.zeros((0, 2 * size + 1)), np.sign(bounds.high[0] - bounds.low[0])
        if bounds.empty():
            return -np.eye(1, 2 * size + 1, 2 * size), np.zeros(size)
        held: dict[int, Floats] = {}
        below = bounds.substitute(len(bounds.low) - 1, -landscape.rows, trace=held)
        slopes, constants = -below.rows, -below.constants - landscape.limits
        constants += ROOM * (np.abs(slopes) @ bounds.reach(0) + np.abs(constants) + np.abs(landscape.limits))
        weakest = np.argmin(slopes @ (bounds.low[0] + bounds.high[0]) / 2 + constants)
        influence = influence_of(bounds, {value: rows[weakest] for value, rows in held.items()})
        cuts = np.column_stack([slopes * (1 - scenario), slopes * scenario, constants])
        return cuts[np.isfinite(cuts).all(axis=1)], influence

    def _bounds(self, stops: Stops, prices: Floats, scenario: Floats) -> Bounds:
        """Over the inputs that the scenario picks for the box, cut to those whose prices can sum to 1 or less."""
        size, fed = self.landscape.inputs, stops.feeds >= 0
        feeds, prices, (low, high) = stops.feeds[fed], prices[fed], stops.table[LOW : HIGH + 1, fed]
        inputs = low + scenario[feeds] * (high - low)
        lower, upper, whole, groups = np.full(size, np.inf), np.full(size, -np.inf), np.zeros(size, dtype=bool), []
        np.minimum.at(lower, feeds, inputs)
        np.maximum.at(upper, feeds, inputs)
        lower, upper = np.where(lower > upper, 0.0, [lower, upper])
        room = np.zeros(size)
        for variable, axis in enumerate(self.landscape.moves.axes):
            own = stops.feeds[stops.first[variable] : stops.first[variable + 1]]
            if axis.feature.is_number:
                moves = len(axis.pieces) > 1 or axis.pieces[0].low != axis.pieces[0].high
                room[own[0]] = ROOM * moves * max(abs(lower[own[0]]), abs(upper[own[0]]), abs(axis.pieces[0].low[0]))
            elif len(own) > 1:
                lower[own], whole[own] = 0.0, True
                groups.append(tuple(own.tolist()))
        rises, falls = np.full((2, size), np.inf)
        np.fmin.at(rises, feeds, np.where(inputs > lower[feeds], prices / (inputs - lower[feeds]), np.inf))
        np.fmin.at(falls, feeds, np.where(inputs < upper[feeds], prices / (upper[feeds] - inputs), np.inf))
        rises, falls = np.nan_to_num([rises, falls], posinf=0.0)
        region = Region(lower - room, upper + room, whole, tuple(groups))
        bounds = Bounds(self.landscape.network, region, covered=True, deadline=self.incumbent.settings.deadline)
        slack = (rises + falls) @ (2 * room + ROOM * bounds.reach(0)) + 1e-9
        bounds.cut = Linear((rises - falls)[None], np.array([falls @ upper - rises @ lower - 1 - slack]))
        return bounds

    def _halves(self, node: _Node, stops: Stops, relaxed: Relaxed, point: Floats, influence: Floats) -> list[_Node]:
        """Split the variable that loosens the cuts most, or the one whose relaxation costs more than that."""
        first, last = stops.at[stops.first[:-1]], stops.at[stops.first[1:] - 1]
        wide = last - first > np.where(self.pieces.whole, 0, NARROWEST * np.ptp(self.landscape.moves.box, axis=0))
        if not wide.any():
            if np.any(first < last) or self.incumbent.offer(point) == "undecided":
                self.floor = min(self.floor, node.bound)
            return []
        shares = (last - first) / np.maximum(np.ptp(self.landscape.moves.box, axis=0), 1e-100)
        losses = np.maximum.reduceat(np.append(influence, 0.0)[stops.feeds], stops.first[:-1])
        variable = int(np.where(wide, losses + 1e-12 * shares, -1).argmax())
        split, axes = (first[variable] + last[variable]) / 2, self.landscape.moves.axes
        if variable < len(axes) and first[variable] < axes[variable].home < last[variable]:
            split = axes[variable].home
        snapped = stops_of(self.pieces, point, point)
        fractional, at, price = most_fractional(stops, relaxed, snapped, rows_of(snapped, node.cuts))
        if (
            fractional >= 0
            and wide[fractional]
            and price > losses[variable] * relaxed.multipliers[: len(node.cuts)].sum()
        ):
            variable, split = fractional, at
        below, above = node.box.copy(), node.box.copy()
        below[1, variable], above[0, variable] = split, np.nextafter(split, np.inf)
        return [replace(node, box=below), replace(node, box=above)]
