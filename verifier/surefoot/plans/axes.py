"""Where one feature of one person may go, as pieces along which cost and noise are linear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from surefoot.features.actions import Room, distance, full_room
from surefoot.features.feature import DUST, Feature, Value
from surefoot.features.waiting import grown, wait_until

FREE_REACH = 1e3
"""A feature that has no range and costs nothing is searched this many units for each unit of reach."""


class Piece(NamedTuple):
    """The positions from `start` to `end`. Each pair is a quantity at `anchor`, and its slope.

    `value` is what the piece puts in one `dimension` of the space. `low` and `high` are its ends under noise.
    """

    start: float
    end: float
    anchor: float
    dimension: int
    changed: bool
    value: tuple[float, float]
    cost: tuple[float, float]
    low: tuple[float, float]
    high: tuple[float, float]


@dataclass(frozen=True)
class Axis:
    """A feature's positions: a real number itself, steps along a grid, or a level. The person stands at `home`.

    Where the room has no end, it is cut short, and the plans that this leaves out cost at least `horizon`.
    """

    feature: Feature
    room: Room
    home: float
    pieces: tuple[Piece, ...]
    horizon: float = math.inf

    @property
    def whole(self) -> bool:
        return not self.feature.is_number or self.feature.grid is not None

    def value(self, position: float) -> Value:
        """What the person's feature reads at a position."""
        if position == self.home:
            return self.room.value
        if not self.feature.is_number:
            return self.feature.values[round(position)]
        anchor, spacing = self.feature.grid or (0.0, 1.0)
        return self.feature.typed(self.feature.on_grid(anchor + position * spacing))

    def position(self, value: Value) -> float:
        return self.home if value == self.room.value else _position(self.feature, value)


@dataclass(frozen=True)
class WaitingAxis(Axis):
    """A feature that only grows with time. Its position is the wait, which conditions keep equal on all such axes."""

    @property
    def whole(self) -> bool:
        return True

    def value(self, position: float) -> Value:
        return grown(self.feature, self.room.value, round(position))

    def position(self, value: Value) -> float:
        return wait_until(self.feature, self.room.value, value, round(self.pieces[-1].end))


def waiting_axis(still: Axis, longest: int, price: float, width: float, kinks: Sequence[float]) -> WaitingAxis:
    """The axis `still`, of a feature that cannot move, when each unit of waiting costs `price` on it."""
    feature, value, rate = still.feature, still.room.value, still.feature.with_time or 0.0
    if rate % 1 or feature.number(value) % 1:
        feature = replace(feature, type="real", step=None)
    here, (least, most) = feature.number(value), feature.range or (-math.inf, math.inf)
    turns = ((kink - here) / rate for kink in (*kinks, least, least + width, most - width, most))
    pieces = [still.pieces[0]._replace(start=0.0, end=0.0, anchor=0.0)]
    for before, end in pairwise(sorted({0, longest, *(math.floor(turn) for turn in turns if 0 < turn < longest)})):
        first, last = (feature.number(grown(feature, value, wait)) for wait in (before + 1, end))
        slope, middle = rate * (last > first), (first + last) / 2
        low = (first, slope) if middle < least else (first - width, slope) if middle - width > least else (least, 0.0)
        high = (first + width, slope) if middle + width < most else (most, 0.0)
        start, cost = before + 1.0, (price * (before + 1), price)
        pieces.append(Piece(start, float(end), start, pieces[0].dimension, True, (first, slope), cost, low, high))
    return WaitingAxis(feature, Room(value, here, feature.number(grown(feature, value, longest))), 0.0, tuple(pieces))


def after_waiting(axis: Axis, before: Value, noise: tuple[float, float]) -> Axis:
    """An axis that starts where a wait has left the feature. It is unchanged only back at `before`, with that noise."""
    back, pieces = axis.position(before), []
    for piece in axis.pieces:
        if piece.start == piece.end == back:
            piece = piece._replace(changed=False, low=(noise[0], 0.0), high=(noise[1], 0.0))
        pieces.append(piece._replace(changed=True) if piece.anchor == axis.home else piece)
    return replace(axis, pieces=tuple(pieces))


def category_axis(feature: Feature, value: Value, dimension: int) -> Axis:
    """One piece for each choice. `dimension` is that of the feature's first level."""
    allowed, pieces, one = full_room(feature, value), [], (1.0, 0.0)
    for choice in allowed.choices:
        level, cost = feature.levels[choice], feature.unit_cost * abs(distance(feature, value, choice))
        pieces.append(Piece(level, level, level, dimension + level, choice != value, one, (cost, 0.0), one, one))
    return Axis(feature, allowed, feature.levels[value], tuple(pieces))


def number_axis(
    feature: Feature,
    value: Value,
    dimension: int,
    delta: float,
    noise_at_home: tuple[float, float],
    reach: float,
    kinks: Sequence[float] = (),
) -> Axis:
    """One piece for staying put, and others that end at codes, `kinks` and where the range starts to clip the noise.

    An endless room is cut where moving there costs `reach`.
    """
    allowed, here, home = full_room(feature, value), feature.number(value), _position(feature, value)
    low, high = noise_at_home
    pieces = [Piece(home, home, home, dimension, False, (here, 0.0), (0.0, 0.0), (low, 0.0), (high, 0.0))]
    if allowed.fixed:
        return Axis(feature, allowed, home, tuple(pieces))
    far = reach / feature.unit_cost if feature.unit_cost else reach * FREE_REACH
    first = allowed.low if allowed.low > -math.inf else min(here - far, allowed.high)
    last = allowed.high if allowed.high < math.inf else max(here + far, allowed.low)
    width = delta * feature.noise_scale
    kinks = [*kinks, feature.range[0] + width, feature.range[1] - width] if feature.range and width else kinks
    for start, end in _stretches(feature, allowed, home, (first, last), kinks):
        pieces.append(_moved(feature, here, dimension, width, (start, end, start if start > home else end)))
    horizon = math.inf if (first, last) == (allowed.low, allowed.high) else far * feature.unit_cost
    return Axis(feature, allowed, home, tuple(sorted(pieces)), horizon)


def _position(feature: Feature, value: Value) -> float:
    """A value that is off the grid gets a position that is not whole, however near it is."""
    if not feature.is_number:
        return float(feature.levels[value])
    if value is None:
        return 0.0
    if feature.grid is None:
        return float(value)
    steps, nearest = (float(value) - feature.grid[0]) / feature.grid[1], feature.on_grid(float(value))
    if nearest == value:
        return float(round(steps))
    return math.nextafter(steps, math.copysign(math.inf, float(value) - nearest)) if steps.is_integer() else steps


def _stretches(
    feature: Feature, allowed: Room, home: float, ends: tuple[float, float], kinks: Sequence[float]
) -> list[tuple[float, float]]:
    """The positions between `ends`, without `home` and the codes, parted just after each of the `kinks`."""
    anchor, spacing = feature.grid or (0.0, 1.0)
    first, last = _position(feature, ends[0]), _position(feature, ends[1])
    if feature.grid:
        first, last = math.floor(first), math.ceil(last)
    holes = [(math.nextafter(home, -math.inf), math.nextafter(home, math.inf))]
    holes += [((code - DUST - anchor) / spacing, (code + DUST - anchor) / spacing) for code in allowed.codes]
    places = (_position(feature, kink) for kink in kinks if ends[0] <= kink <= ends[1])
    holes += [(at, math.nextafter(at, math.inf)) for at in places]
    stretches, covered = [], -math.inf
    for (_, start), (end, _) in pairwise([(-math.inf, first), *sorted(holes), (last, math.inf)]):
        covered = max(covered, start)
        start, end = max(covered, first), min(end, last)
        if start <= end and feature.grid:
            start, end = math.ceil(start), math.floor(end)
        if start <= end:
            stretches.append((float(start), float(end)))
    return stretches


def _moved(feature: Feature, here: float, dimension: int, width: float, span: tuple[float, float, float]) -> Piece:
    """The piece (start, end, anchor), which lies within the range and on one side of `here` and of each kink."""
    origin, spacing = feature.grid or (0.0, 1.0)
    value = feature.on_grid(origin + span[2] * spacing)  # The sum alone is only as fine as a far origin.
    middle = value + ((span[0] + span[1]) / 2 - span[2]) * spacing
    least, most = feature.range or (-math.inf, math.inf)
    return Piece(
        *span,
        dimension,
        changed=True,
        value=(value, spacing),
        cost=(feature.unit_cost * abs(value - here), math.copysign(feature.unit_cost * spacing, middle - here)),
        low=(value - width, spacing) if middle - width > least else (least, 0.0),
        high=(value + width, spacing) if middle + width < most else (most, 0.0),
    )
