"""Axis-aligned parts of a model's domain, and the conditions that cut them out."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.words import listing, number
from surefoot.errors import InputError
from surefoot.features.feature import Feature, Point, Value, shown
from surefoot.features.space import Space
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region

States: TypeAlias = NDArray[np.void]
"""A structured array with a float field for each feature. A category or an ordinal is its place among the values."""

Operator: TypeAlias = Literal["<", "<=", ">", ">=", "in", "not in"]
Interval: TypeAlias = tuple[float, float]

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPPOSITES: dict[Operator, Operator] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "in": "not in", "not in": "in"}


@dataclass(frozen=True)
class Condition:
    """A number compared with a `bound`; or a feature `in` some of its categories, or of its codes outside its range."""

    feature: Feature
    operator: Operator
    bound: float = 0.0
    members: tuple[Value, ...] = ()

    def negated(self) -> Condition:
        return Condition(self.feature, _OPPOSITES[self.operator], self.bound, self.members)

    def accepts(self, value: Value) -> bool:
        if self.operator in _ORDERS:
            return value is not None and bool(_ORDERS[self.operator](value, self.bound))
        return (value in self.members) == (self.operator == "in")

    def holds(self, column: Floats) -> NDArray[np.bool_]:
        """`accepts` for each entry of the feature's field of some `States`."""
        if self.operator in _ORDERS:
            return _ORDERS[self.operator](column, self.bound)
        members = self.members if self.feature.is_number else [self.feature.levels[value] for value in self.members]
        return np.isin(column, np.array(members), invert=self.operator == "not in")

    def narrow(self, low: float, high: float) -> Interval | None:
        """The closure of the part of an interval that is accepted, or None where none is."""
        if self.operator not in _ORDERS:
            return None if self.operator == "in" else (low, high)
        whole = self.feature.type == "integer"
        if self.operator in ("<", "<="):
            last = math.ceil(self.bound) - 1 if self.operator == "<" else math.floor(self.bound)
            return (low, min(high, last if whole else self.bound)) if self.accepts(low) else None
        first = math.floor(self.bound) + 1 if self.operator == ">" else math.ceil(self.bound)
        return (max(low, first if whole else self.bound), high) if self.accepts(high) else None


@dataclass(frozen=True, eq=False)
class Cell:
    """The points in which each feature lies in its closed interval of `box`, or is one of its `values`.

    `values` holds categories and codes. An integer feature takes only the whole numbers of its interval.
    """

    box: Mapping[str, Interval]
    values: Mapping[str, tuple[Value, ...]]

    @classmethod
    def domain(cls, features: Sequence[Feature]) -> Cell:
        """Everything that the features can be."""
        if lacking := [item.name for item in features if item.is_number and item.range is None]:
            names = ", ".join(map(shown, lacking[:8])) + (f" and {len(lacking) - 8} more" if len(lacking) > 8 else "")
            advice = "Give each number range = [min, max] in a feature file; `surefoot init` drafts one from data."
            raise InputError(f"A tree covers each feature's range, but there is none for {names}. {advice}", "features")
        box = {item.name: interval_of(item, *item.range) for item in features if item.is_number and item.range}
        listed = (item for item in features if item.values or item.codes)
        return cls(box, {item.name: item.values or tuple(map(item.typed, item.codes)) for item in listed})

    @cached_property
    def key(self) -> tuple[Any, ...]:
        return tuple(self.box.items()), tuple(self.values.items())

    def where(self, condition: Condition) -> Cell | None:
        """The part in which the condition holds, with its border; None if there is none."""
        name, box, values = condition.feature.name, dict(self.box), dict(self.values)
        if name in values:
            values[name] = tuple(filter(condition.accepts, values[name]))
        if name in box:
            if interval := condition.narrow(*box[name]):
                box[name] = interval
            else:
                del box[name]
        return Cell(box, values) if name in box or values.get(name) else None

    def contains(self, point: Point, features: Sequence[Feature]) -> bool:
        def covers(feature: Feature, value: Value) -> bool:
            if value in self.values.get(feature.name, ()):
                return True
            low, high = self.box.get(feature.name, (1, 0))
            at = math.nan if value is None or low > high else float(value)
            return low <= at <= high and (feature.type != "integer" or at % 1 == 0)

        return all(covers(feature, point[feature.name]) for feature in features)

    def region(self, space: Space) -> Region:
        """The cell as vectors of the space. Only an integer feature with a fractional code is wider there."""
        lower, upper, whole = np.zeros(space.size), np.zeros(space.size), np.ones(space.size, dtype=bool)
        groups: list[tuple[int, ...]] = []
        gaps: list[tuple[int, float, float]] = []
        for feature in space.features.features:
            start, values = space.slots[feature.name].start, self.values.get(feature.name, ())
            if feature.is_number:
                codes = [(at, at) for at in map(feature.number, values)]
                parts = sorted([*codes, self.box[feature.name]] if feature.name in self.box else codes)
                lower[start] = reach = parts[0][0]
                for low, high in parts:
                    if low > reach:
                        gaps.append((start, float(reach), float(low)))
                    reach = max(reach, high)
                upper[start] = reach
                whole[start] = feature.type == "integer" and all(code.is_integer() for code, _ in codes)
            else:
                dimensions = [start + feature.levels[value] for value in values]
                upper[dimensions], lower[dimensions] = 1.0, len(dimensions) == 1
                if len(dimensions) > 1:
                    groups.append(tuple(dimensions))
        return Region(lower, upper, whole, tuple(groups), tuple(gaps))

    def to_dict(self) -> dict[str, Any]:
        return {
            "box": {name: list(interval) for name, interval in self.box.items()},
            "values": {name: list(values) for name, values in self.values.items()},
        }

    def words(self, feature: Feature) -> str:
        """What the cell allows of one feature."""
        parts = [number(value) for value in self.values.get(feature.name, ())]
        if feature.name in self.box:
            low, high = self.box[feature.name]
            kind = "a whole number " if feature.type == "integer" else ""
            parts.insert(0, number(low) if low == high else f"{kind}from {number(low)} to {number(high)}")
        return f"{feature.name} is {parts[0] if len(parts) == 1 else 'one of: ' + listing(parts)}"


def interval_of(feature: Feature, low: float, high: float) -> Interval:
    """The ends of what the feature can be between `low` and `high`."""
    ends = (math.ceil(low), math.floor(high)) if feature.type == "integer" else (low, high)
    if ends[0] > ends[1]:
        raise InputError(f"{feature.name} can take no value from {shown(low)} to {shown(high)}.", feature.name)
    return ends


def as_states(columns: Mapping[str, Any]) -> States:
    states = np.empty(len(next(iter(columns.values()))), dtype=[(name, np.float64) for name in columns])
    for name, column in columns.items():
        states[name] = column
    return states


def states_of(space: Space, vectors: Floats) -> States:
    slots = ((item, vectors[:, space.slots[item.name]]) for item in space.features.features)
    return as_states({item.name: slot[:, 0] if item.is_number else slot.argmax(axis=1) for item, slot in slots})
