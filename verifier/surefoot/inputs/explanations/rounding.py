"""From what an optimiser wrote to what a person could hold."""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from surefoot.features.actions import Room
from surefoot.features.feature import DUST, Feature, Point, Value
from surefoot.features.file import FeatureSet

_CELL = 1e-5
"""Real values in one cell of this part of their range count as the same."""

_CELL_OFFSET = 0.381966
"""Keeps the cells' edges away from round numbers, around which float dust gathers."""


def nearest_possible(feature: Feature, value: Value) -> Value:
    """The nearest value that is in range and on the grid, or else a code."""
    if not feature.is_number or value is None:
        return value
    low, high = feature.range or (-math.inf, math.inf)
    inside = feature.on_grid(min(max(float(value), low), high))
    if feature.grid and not low <= inside <= high:
        inside = feature.on_grid(inside + math.copysign(feature.grid[1], low - inside))
    if feature.holds_code(value) or inside != value:
        inside = min((*feature.codes, inside), key=lambda mark: abs(mark - float(value)))
    return feature.typed(inside)


def rounded(features: FeatureSet, point: Point, original: Point | None = None) -> Point:
    """The nearest point that a person could be at. A value that is the original's stays as it is."""
    return {
        feature.name: value if original and value == original[feature.name] else nearest_possible(feature, value)
        for feature, value in zip(features.features, point.values(), strict=True)
    }


def within_limits(features: FeatureSet, point: Point, original: Point, room: Callable[[Feature, Value], Room]) -> Point:
    """The point with each feature pulled back to where its own limits let this person go."""
    return {one.name: _pulled_back(one, original[one.name], point[one.name], room) for one in features.features}


def _pulled_back(feature: Feature, old: Value, new: Value, room: Callable[[Feature, Value], Room]) -> Value:
    if new == old:
        return old
    free = room(feature, old)
    if feature.type == "ordinal":
        return min(free.choices, key=lambda choice: abs(feature.levels[choice] - feature.levels[new]))
    if new is None or old is None:
        return old
    if not feature.is_number:
        return new if new in free.choices else old
    inside = min(max(float(new), free.low), free.high)
    return old if feature.holds_code(inside) else feature.typed(inside)


def dusted(features: FeatureSet, point: Point) -> Point:
    """The point with each value that is within float dust of a possible one moved onto that."""
    marks = rounded(features, point)
    return {name: marks[name] if is_dust(value, marks[name]) else value for name, value in point.items()}


def same_in_float32(point: Point, marks: Point) -> Point:
    """The point, with each value moved onto its mark if it is just that mark's float32. Tools store points so.

    Mere dust is forgiven everywhere, and so stays as given.
    """
    return {name: marks[name] if _is_cast(value, marks.get(name)) else value for name, value in point.items()}


@np.errstate(over="ignore")
def as_float32(point: Point) -> Point:
    return {name: one if isinstance(one, str | None) else float(np.float32(one)) for name, one in point.items()}


def _is_cast(value: Value, exact: Value) -> bool:
    """Both as float32 and by the shortest decimal of that, as numpy prints one."""
    if isinstance(value, str | None) or isinstance(exact, str | None) or is_dust(value, exact) or abs(exact) > 1e38:
        return False
    return is_dust(value, float(cast := np.float32(exact))) or value == float(str(cast))


def is_dust(one: Value, other: Value) -> bool:
    """Whether two values differ by float dust at most."""
    return one == other or (
        isinstance(one, float | int) and isinstance(other, float | int) and abs(one - other) <= DUST
    )


def fingerprint(features: FeatureSet, point: Point) -> str:
    """The same text for points that differ only by float dust."""
    cells = [_cell(feature, value) for feature, value in zip(features.features, point.values(), strict=True)]
    return hashlib.blake2b(ascii(cells).encode(), digest_size=12).hexdigest()


def _cell(feature: Feature, value: Value) -> Value:
    if not feature.is_number or value is None:
        return value
    span = feature.range[1] - feature.range[0] if feature.range else 0
    return (float(value) / (min(_CELL * span, 100 * DUST) or DUST) + _CELL_OFFSET) // 1
