"""Rules, and other conditions on a whole plan, as linear terms over the pieces of its axes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from surefoot.features.feature import Point, as_printed
from surefoot.features.rules import Comparison, Exact
from surefoot.graph.layers import Floats
from surefoot.inputs.people import People, cell
from surefoot.plans.axes import Axis, Piece, WaitingAxis
from surefoot.plans.task import BUDGET_DUST, Task

ROUNDING = 2.0**-46
"""How far a sum in floats may be from the same sum of printed decimals, as a share of the size of its parts."""

EXACT_DIGITS = 15
"""A decimal of this many digits is printed as itself after it has been a float."""


class Inequality(NamedTuple):
    """constant + Σ over the chosen pieces of (base + slope · (position − anchor)) ≥ 0, or > 0 if `strict`.

    Rounding may move that sum by `dust`.
    """

    base: Floats
    slope: Floats
    constant: float
    strict: bool = False
    dust: float = 0.0


Clause: TypeAlias = list[list[Inequality]]
"""Ways to meet a condition. A plan must meet every inequality of at least one."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The pieces of all axes, one axis after another."""

    axes: Sequence[Axis]

    @cached_property
    def pieces(self) -> list[Piece]:
        return [piece for axis in self.axes for piece in axis.pieces]

    @cached_property
    def owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.axes)), [len(axis.pieces) for axis in self.axes])

    @cached_property
    def first(self) -> np.ndarray:
        return np.searchsorted(self.owner, np.arange(len(self.axes)))

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        return dict(zip(Piece._fields, map(np.array, zip(*self.pieces, strict=True)), strict=True))

    def among(self, names: frozenset[str]) -> np.ndarray:
        return np.array([axis.feature.name in names for axis in self.axes])[self.owner]

    def extremes(self, inequality: Inequality) -> tuple[float, float]:
        """The least and the most that an inequality's sum can be."""
        length = self.columns["start"] + self.columns["end"] - 2 * self.columns["anchor"]
        near, far = inequality.base, inequality.base + inequality.slope * length
        least = np.minimum.reduceat(np.minimum(near, far), self.first).sum()
        most = np.maximum.reduceat(np.maximum(near, far), self.first).sum()
        return inequality.constant + least, inequality.constant + most


def clauses(task: Task, layout: Layout, excluded: Sequence[Floats] = ()) -> Iterator[Clause]:
    """The conditions that bind this person. `excluded` are positions that are not to be chosen again."""
    for rule in task.features.rules:
        if not rule.lapses(task.original):
            escapes = [way for test in rule.when for way in _ways(task, layout, test, negated=True)]
            for test in rule.require:
                yield from _simplified(layout, escapes + _ways(task, layout, test))
    waits = [at for at, axis in enumerate(layout.axes) if isinstance(axis, WaitingAxis)]
    for one, other in pairwise(waits + waits[:1]) if len(waits) > 1 else ():  # Each is at least the next, in a ring.
        sign = 1.0 * (layout.owner == one) - (layout.owner == other)
        yield [[Inequality(sign * layout.columns["anchor"], sign, 0.0)]]
    caps = [(layout.columns["changed"] & layout.among(names), len(names) - 1) for names in task.avoid]
    if (most := task.features.max_features_changed) is not None:
        moved = layout.columns["anchor"] != np.array([axis.home for axis in layout.axes])[layout.owner]
        caps.append((moved & ~np.isin(layout.owner, waits[1:]), most - bool(task.wait)))
    for counted, cap in caps:
        yield from _simplified(layout, [[Inequality(-1.0 * counted, 0.0 * counted, cap)]])
    if task.peers is not None:
        yield from _simplified(layout, [[_near(layout, task.peers, task.within)]])
    for positions in excluded:
        yield from _simplified(layout, _elsewhere(layout, positions))


def _near(layout: Layout, peer: People, within: float) -> Inequality:
    """The distance to one peer is `within` that. No piece passes the peer's value, so its term is linear."""
    base, slope, size = np.zeros(len(layout.pieces)), np.zeros(len(layout.pieces)), within
    for index, (piece, at) in enumerate(zip(layout.pieces, layout.owner, strict=True)):
        axis, theirs, weight = layout.axes[at], peer.values[at, 0], peer.weights[at]
        own, coded = cell(axis.feature, axis.value(piece.anchor))
        if coded or peer.coded[at, 0]:
            base[index] = own != theirs
        else:
            middle = own + piece.value[1] * ((piece.start + piece.end) / 2 - piece.anchor)
            base[index], size = weight * abs(own - theirs), size + weight * (abs(own) + abs(theirs))
            slope[index] = math.copysign(weight * piece.value[1], middle - theirs)
    real = any(not axis.whole and not axis.room.fixed for axis in layout.axes)  # These are rounded afterwards.
    return Inequality(
        -base, -slope, within, strict=real and within > 0, dust=ROUNDING * size + 2 * BUDGET_DUST * within
    )


def _ways(task: Task, layout: Layout, test: Comparison, negated: bool = False) -> Clause:
    """The ways that somebody can take, without the parts that always hold. Both are decided exactly."""
    total = _Total(layout, test, task.original)
    return [
        [total.inequality(*side) for side in way if not total.meets(min, *side)]
        for way in test.ways(negated)
        if all(total.meets(max, *side) for side in way)
    ]


class _Total:
    """A comparison's total: exactly what it is at `home`, and the `shifts` that the ends of each axis's pieces add."""

    def __init__(self, layout: Layout, test: Comparison, original: Point) -> None:
        self.layout, self.home = layout, test.total(original, original)
        self.shifts: dict[int, list[Exact]] = {}
        self.steps: list[Exact] = []
        self.on_lattice = True
        self.base, self.slope = np.zeros((2, len(layout.pieces)))
        self.size = abs(float(test.constant))
        names = {term.feature.name for term in test.terms}
        for variable, axis in enumerate(layout.axes):
            if axis.feature.name in names:
                terms = tuple(term for term in test.terms if term.feature.name == axis.feature.name)
                self._add(variable, axis, Comparison(terms, 0, test.relation), original)

    def _add(self, variable: int, axis: Axis, own: Comparison, original: Point) -> None:
        at_home, weight = own.total(original, original), sum(term.weight for term in own.terms)
        shifts: list[Exact] = []
        for index, piece in enumerate(axis.pieces, self.layout.first[variable]):
            values = {at: axis.value(at) for at in (piece.start, piece.end)}
            ends = {at: own.total({axis.feature.name: value}, original) - at_home for at, value in values.items()}
            shifts += ends.values()
            self.base[index], self.slope[index] = _float(ends[piece.anchor]), _float(weight) * piece.value[1]
            self.size += abs(self.base[index]) + abs(_float(weight) * piece.value[0])
            if piece.start < piece.end and weight:
                self.steps.append(weight * as_printed(piece.value[1]))
                self.on_lattice &= _prints_exactly(axis, max(map(abs, map(axis.feature.number, values.values()))))
        if any(shifts):
            self.shifts[variable] = shifts

    def meets(self, extreme: Callable[[Iterable[Exact]], Exact], sign: int, strict: bool) -> bool:
        """Whether the least or the most that sign · total can be is ≥ 0, or > 0 if `strict`."""
        value = sign * self.home + sum(extreme(sign * shift for shift in own) for own in self.shifts.values())
        return value > 0 if strict else value >= 0

    def inequality(self, sign: int, strict: bool) -> Inequality:
        part = Inequality(sign * self.base, sign * self.slope, sign * _float(self.home), strict, ROUNDING * self.size)
        if strict and self.on_lattice:  # > 0 is then the same as ≥ the least positive value on the lattice.
            spacing = _float(_common_divisor([self.home, *self.steps, *chain(*self.shifts.values())]))
            if spacing > 1e3 * part.dust:
                return part._replace(constant=part.constant - spacing, strict=False)
        fails_at_home = sign * self.home <= 0 if strict else sign * self.home < 0
        if len(self.shifts) == 1 and fails_at_home and abs(part.constant) <= 1e3 * part.dust:
            return self._without_edge(part)
        return part

    def _without_edge(self, part: Inequality) -> Inequality:
        """An inequality on one feature, made to fail plainly for someone who stays put at its edge.

        Bounds forgive dust, and staying put can be worth much more than the smallest move: it may escape noise, say.
        """
        least, most = self.layout.extremes(part)
        at_home = (self.layout.owner == next(iter(self.shifts))) & ~self.layout.columns["changed"]
        return part._replace(base=part.base - (most - least) * at_home)


def _float(number: Exact) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _prints_exactly(axis: Axis, largest: float) -> bool:
    """Whether the axis has a grid whose values, up to `largest`, print as anchor + k · spacing to the last digit."""
    if axis.feature.grid is None:
        return False
    places = EXACT_DIGITS - len(str(int(largest)))
    return places >= 0 and all((as_printed(part) * 10**places).denominator == 1 for part in axis.feature.grid)


def _common_divisor(numbers: Sequence[Exact]) -> Fraction:
    return Fraction(math.gcd(*(one.numerator for one in numbers)), math.lcm(*(one.denominator for one in numbers)))


def _elsewhere(layout: Layout, positions: Floats) -> Clause:
    """Some variable is above or below its place in `positions`, counted in half steps so that off the grid is odd."""
    ways, anchors = [], layout.columns["anchor"]
    for variable, place in enumerate(positions[: len(layout.axes)]):
        own = 1.0 * (layout.owner == variable)
        half_steps = np.floor(anchors) + np.ceil(anchors) - np.floor(place) - np.ceil(place)
        ways += [[Inequality(side * own * half_steps, side * own * 2, -1.0)] for side in (1, -1)]
    return ways


def _simplified(layout: Layout, clause: Clause) -> Iterator[Clause]:
    """The clause without the ways that nobody can take and the parts that always hold; nothing if it always holds.

    A part that overflows is left out too, which only widens the search.
    """
    ways = []
    for way in clause:
        parts = [(part, *layout.extremes(part)) for part in way]
        parts = [(part, least, most) for part, least, most in parts if math.isfinite(most - least + part.dust)]
        if all(most >= -part.dust - 1e-12 * (most - least) for part, least, most in parts):
            ways.append([part for part, least, _ in parts if part.strict or least < 0])
    if all(ways):
        yield ways
