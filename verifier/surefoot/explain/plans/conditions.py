"""Rules, and other conditions on a whole plan, as linear terms over the pieces of its axes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from surefoot.explain.plans.axes import Axis, Piece
from surefoot.explain.plans.task import Task
from surefoot.features.rules import ROUNDING, Comparison, Relation
from surefoot.network.layers import Floats


class Inequality(NamedTuple):
    """constant + Σ over the chosen pieces of (base + slope · (position − anchor)) ≥ 0, or > 0 if `strict`.

    Rounding may move that sum by `dust`. `size` is that of the numbers that were summed to give `constant`.
    """

    base: Floats
    slope: Floats
    constant: float
    strict: bool = False
    dust: float = 0.0
    size: float = 0.0

    def flipped(self, strict: bool) -> "Inequality":
        return Inequality(-self.base, -self.slope, -self.constant, strict, self.dust, self.size)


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
    most = task.features.max_features_changed
    caps = [(names, len(names) - 1) for names in task.avoid] + ([(None, most)] if most is not None else [])
    for names, cap in caps:
        counted = np.array([names is None or axis.feature.name in names for axis in layout.axes])[layout.owner]
        changes = 1.0 * (layout.columns["changed"] & counted)
        yield from _simplified(layout, [[Inequality(-changes, 0 * changes, cap)]])
    for positions in excluded:
        yield from _simplified(layout, _elsewhere(layout, positions))


def _ways(task: Task, layout: Layout, test: Comparison, negated: bool = False) -> Clause:
    space = task.classifier.space
    row, constant = test.linear(space.slots, space.size, task.original)
    terms = row[layout.columns["dimension"]][:, None] * layout.columns["value"]
    at_home = terms[~layout.columns["changed"], 0]
    dust = 4 * ROUNDING * (abs(constant) + np.abs(terms).sum())
    size = abs(constant) + np.abs(at_home).sum()
    above = Inequality(terms[:, 0] - at_home[layout.owner], terms[:, 1], constant + at_home.sum(), False, dust, size)
    equal, unequal = [[above, above.flipped(False)]], [[above._replace(strict=True)], [above.flipped(True)]]
    meanings: dict[Relation, tuple[Clause, Clause]] = {
        "<=": ([[above.flipped(False)]], [[above._replace(strict=True)]]),
        "<": ([[above.flipped(True)]], [[above]]),
        "==": (equal, unequal),
        "!=": (unequal, equal),
    }
    return meanings[test.relation][negated]


def _elsewhere(layout: Layout, positions: Floats) -> Clause:
    """Some variable is above or below its place in `positions`, counted in half steps so that off the grid is odd."""
    ways, anchors = [], layout.columns["anchor"]
    for variable, place in enumerate(positions[: len(layout.axes)]):
        own = 1.0 * (layout.owner == variable)
        half_steps = np.floor(anchors) + np.ceil(anchors) - np.floor(place) - np.ceil(place)
        ways += [[Inequality(side * own * half_steps, side * own * 2, -1.0)] for side in (1, -1)]
    return ways


def _simplified(layout: Layout, clause: Clause) -> Iterator[Clause]:
    """The clause without the ways that nobody can take and the parts that always hold; nothing if it always holds."""
    ways = []
    for way in clause:
        parts = [(part, *layout.extremes(part)) for part in (_closed(layout, part) for part in way)]
        if all(most > 0 if part.strict else most >= -part.dust - 1e-12 * (most - least) for part, least, most in parts):
            ways.append([part for part, least, _ in parts if (least <= 0 if part.strict else least < 0)])
    if all(ways):
        yield ways


def _closed(layout: Layout, inequality: Inequality) -> Inequality:
    """Where the sum can only take values on a lattice, > 0 is the same as ≥ the least such value that is positive."""
    if not inequality.strict:
        return inequality
    moving = (layout.columns["start"] < layout.columns["end"]) & (inequality.slope != 0)
    if not all(layout.axes[variable].whole for variable in layout.owner[moving]):
        return _without_edge(layout, inequality)
    sizes = {number: inequality.size + abs(number) for number in (inequality.constant, *inequality.base)}
    spacing = _common_divisor(sizes | {slope: abs(slope) for slope in inequality.slope[moving]}, inequality.dust)
    if spacing is None:
        return inequality
    return inequality._replace(constant=inequality.constant - spacing, strict=False)


def _without_edge(layout: Layout, inequality: Inequality) -> Inequality:
    """A strict inequality on one real feature, made to fail plainly for someone who stays put on its edge.

    Bounds read > as ≥, and staying put can be worth much more than the smallest move: it may escape noise, say.
    """
    involved = np.unique(layout.owner[(inequality.base != 0) | (inequality.slope != 0)])
    if len(involved) > 1 or inequality.constant != 0:
        return inequality
    least, most = layout.extremes(inequality)
    at_home = (layout.owner == involved[0]) & ~layout.columns["changed"]
    return inequality._replace(base=inequality.base - (most - least) * at_home)


def _common_divisor(sizes: dict[float, float], dust: float) -> float | None:
    """The largest fraction of which all the keys are whole multiples; None unless it is far above `dust`.

    Each may be off by the rounding of numbers of its size, and no more: a rule tells 0.3333333333 from a third.
    """
    fractions = {number: Fraction(number).limit_denominator(10**6) for number in sizes}
    if any(abs(number - fraction) > ROUNDING / 4 * sizes[number] for number, fraction in fractions.items()):
        return None
    denominator = math.lcm(*(fraction.denominator for fraction in fractions.values()))
    divisor = math.gcd(*(int(fraction * denominator) for fraction in fractions.values())) / denominator
    return divisor if divisor > 1e3 * dust else None
