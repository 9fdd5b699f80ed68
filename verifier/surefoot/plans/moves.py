"""All that one person may do, in the form that the searches read."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np

from surefoot.explain.integer_inputs import in_whole_steps
from surefoot.features.feature import Point, as_printed
from surefoot.features.rules import Rule
from surefoot.features.waiting import aged, grown, longest_wait
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region
from surefoot.plans.axes import Axis, WaitingAxis, after_waiting, category_axis, number_axis, waiting_axis
from surefoot.plans.conditions import Clause, Inequality, Layout, clauses
from surefoot.plans.piecewise_moves import COST, HIGH, LOW, RULES, Pieces, Stops, snap, stops_of
from surefoot.plans.rule_edges import onto_edges
from surefoot.plans.task import Task

RULE_SLACK = 1e-12
STRICT_LEAD = 1e-6
"""The shares of a rule's span by which the outer form lets it be missed, and the inner form keeps off a strict edge."""

DIGITS = (3, 4, 5, 6, 7, 9, 12)
"""How many digits of its span a real feature is rounded to, in the order in which they are tried."""


@dataclass(frozen=True, eq=False)
class Moves:
    """The variables are the features' `axes`, and then one for each condition that can be met in several ways.

    `outer` admits every allowed move, so bounds come from it. `inner` keeps off the edge of strict rules, so
    candidates come from it. In both, pieces feed the dimensions of the space.
    """

    axes: Sequence[Axis]
    reach: float
    outer: Pieces
    inner: Pieces
    rules: Sequence[Rule]

    @cached_property
    def box(self) -> Floats:
        """Each variable's first position, then its last."""
        return np.array([self.outer.start[self.outer.first[:-1]], self.outer.end[self.outer.first[1:] - 1]])

    @cached_property
    def stops(self) -> Stops:
        return stops_of(self.outer, self.box[0], self.box[1])

    @cached_property
    def dearest(self) -> float:
        """A cost above that of every move."""
        return float(np.maximum.reduceat(self.stops.table[COST], self.stops.first[:-1]).sum()) * (1 + 1e-9) + 1e-9

    @cached_property
    def horizon(self) -> float:
        """The least cost of the plans that were left out because a room has no end."""
        return min(axis.horizon for axis in self.axes)

    @cached_property
    def discrete(self) -> bool:
        return bool(np.all(self.outer.whole | (self.box[0] == self.box[1])))

    def hull(self, size: int) -> Region:
        """The box of the space that holds every move under noise."""
        stops = self.stops
        lower, upper = np.full(size + 1, np.inf), np.full(size + 1, -np.inf)
        np.minimum.at(lower, stops.feeds, stops.table[LOW])
        np.maximum.at(upper, stops.feeds, stops.table[HIGH])
        for axis in self.axes:
            if len(axis.room.choices) > 1:
                lower[[piece.dimension for piece in axis.pieces]] = 0.0
        unused = lower > upper
        lower[unused] = upper[unused] = 0.0
        return Region(lower[:size], upper[:size])

    def snapped(self, wanted: Floats) -> Floats:
        return snap(self.outer, self.stops, wanted)

    def positions(self, point: Point) -> Floats:
        """The allowed positions that are nearest to a point."""
        wanted = self.box[0].copy()
        wanted[: len(self.axes)] = [axis.position(point[axis.feature.name]) for axis in self.axes]
        return self.snapped(wanted)

    def point(self, positions: Floats) -> Point:
        return {axis.feature.name: axis.value(at) for axis, at in zip(self.axes, positions.tolist(), strict=False)}

    def roundings(self, positions: Floats, fewest: int = 0) -> Iterator[Floats]:
        """The positions with their real features rounded, from the `fewest` digits to all.

        Roundings that break a rule come again, nudged onto its edge: by the real features that move, then by any.
        """
        reals = [f for f, axis in enumerate(self.axes) if not axis.whole and self.box[0, f] < self.box[1, f]]
        moved, tried = [f for f in reals if positions[f] != self.axes[f].home], []
        for digits in (digits for digits in DIGITS if moved and digits >= fewest):
            rounded = positions.copy()
            for f in moved:
                home, places = self.axes[f].home, self._places(f, positions[f], digits)
                near_home = abs(positions[f] - home) < 10.0**-places / 2
                rounded[f] = home if near_home else round(float(positions[f]), places)
            tried.append((self.snapped(rounded), digits))
            yield tried[-1][0]
        if self.rules:
            movable = [f for f, axis in enumerate(self.axes) if axis.feature.is_number and not axis.room.fixed]
            movable = [f for f in movable if not isinstance(self.axes[f], WaitingAxis)]
            for free, (rounded, digits) in product(dict.fromkeys(map(tuple, (moved, reals, movable))), tried):
                yield from self._nudged(rounded, {f: self._places(f, positions[f], digits) for f in free})
        yield positions

    def _nudged(self, positions: Floats, places: Mapping[int, int]) -> Iterator[Floats]:
        units = {}
        for variable, last in places.items():
            feature = self.axes[variable].feature
            units[feature.name] = as_printed(feature.grid[1]) if feature.grid else Fraction(10) ** -last
        original = {axis.feature.name: axis.room.value for axis in self.axes}
        for point in onto_edges(self.rules, original, self.point(positions), units):
            nudged = positions.copy()
            nudged[list(places)] = [self.axes[f].position(point[name]) for f, name in zip(places, units, strict=True)]
            yield self.snapped(nudged)

    def _places(self, variable: int, position: float, digits: int) -> int:
        """The decimals that give so many digits of the variable's span, cut short where the move is small."""
        move = abs(position - self.axes[variable].home)
        span = min(self.box[1, variable] - self.box[0, variable], max(100 * move, 1.0) * 100)
        return digits - math.ceil(math.log10(max(span, 1e-100)))


@np.errstate(over="ignore", invalid="ignore")
def allowed_moves(task: Task, reach: float, excluded: Sequence[Floats] = ()) -> Moves:
    """The task's moves, without the `excluded` positions. Rooms that have no end are cut at a cost of `reach`.

    It has one peer at most, and a set wait if a feature that ages has moves of its own: `cases` sees to both.
    """
    layout = Layout(list(_axes(task, reach)))
    columns, conditions = layout.columns, list(clauses(task, layout, excluded))
    choices = [len(clause) for clause in conditions if len(clause) > 1]
    picks = np.array([way for count in choices for way in range(count)], dtype=np.float64)
    quantities = np.pad([columns["cost"], columns["low"], columns["high"]], ((0, 0), (0, len(picks)), (0, 0)))
    quantities[COST, : len(layout.axes[0].pieces), 0] += (task.wait or 0) * task.features.time.cost
    rows = list(_rows(layout, conditions, len(picks)))
    table = np.vstack([quantities[..., 0], *(base for base, _, _ in rows)])
    outer = Pieces(
        first=np.cumsum([0, *(len(axis.pieces) for axis in layout.axes), *choices]),
        whole=np.array([axis.whole for axis in layout.axes] + [True] * len(choices)),
        start=np.concatenate([columns["start"], picks]),
        end=np.concatenate([columns["end"], picks]),
        anchor=np.concatenate([columns["anchor"], picks]),
        feeds=np.concatenate([columns["dimension"], np.full(len(picks), -1)]),
        table=table.copy(),
        slope=np.vstack([quantities[..., 1], *(slope for _, slope, _ in rows)]),
    )
    for row, (_, _, part) in enumerate(rows, RULES):
        outer.table[row, : outer.first[1]] += RULE_SLACK + part.dust
        table[row, : outer.first[1]] -= STRICT_LEAD * part.strict
    return Moves(layout.axes, reach, outer, outer._replace(table=table), task.features.rules)


def _axes(task: Task, reach: float) -> Iterator[Axis]:
    """They start after the task's wait. If it has none, the first axis of waiting carries the cost of that."""
    features, start = task.features, aged(task.features, task.original, task.wait)
    shaken, slots = task.noise_box(start), task.classifier.space.slots
    longest, price = longest_wait(features, start) if task.wait is None else 0, features.time.cost
    for place, feature in enumerate(features.features):
        value, before, at = start[feature.name], task.original[feature.name], slots[feature.name].start
        if not feature.is_number:
            yield category_axis(feature, value, at)
            continue
        kinks = [] if task.peers is None or task.peers.coded[place, 0] else [float(task.peers.values[place, 0])]
        kinks += [] if value == before else [math.nextafter(feature.number(before), -math.inf), feature.number(before)]
        held = in_whole_steps(feature) if feature.name in task.integers else feature
        axis = number_axis(held, value, at, task.delta, (shaken.lower[at], shaken.upper[at]), reach, kinks)
        if value != before:
            still = task.noise_box(task.original)
            axis = after_waiting(axis, before, (still.lower[at], still.upper[at]))
        elif grown(feature, value, longest) != value:
            axis, price = waiting_axis(axis, longest, price, task.delta * feature.noise_scale, kinks), 0.0
        yield axis


def _rows(layout: Layout, conditions: list[Clause], picks: int) -> Iterator[tuple[Floats, Floats, Inequality]]:
    """Each inequality's terms and slopes over all pieces, scaled to a span of 1, beside the inequality in that scale.

    Where a clause has several ways, the pieces that pick another way add enough for the row to hold whatever happens.
    """
    count, taken = len(layout.pieces), 0
    for clause in conditions:
        impossible = Inequality(np.zeros(count), np.zeros(count), -1.0)
        for number, way in enumerate(clause or [[impossible]]):
            for part in way:
                least, most = layout.extremes(part)
                span = most - least or 1.0
                base, slope = np.zeros((2, count + picks))
                base[:count], slope[:count] = part.base / span, part.slope / span
                base[: len(layout.axes[0].pieces)] += part.constant / span
                if len(clause) > 1:
                    others = count + taken + np.flatnonzero(np.arange(len(clause)) != number)
                    base[others] = 2 * STRICT_LEAD - least / span
                yield base, slope, part._replace(dust=part.dust / span)
        taken += len(clause) if len(clause) > 1 else 0
