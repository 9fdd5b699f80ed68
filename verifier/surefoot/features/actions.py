"""What a person can do, and what it costs. The certificate checker trusts `unreachable` and `cost`.

Keeping a value is always allowed, even one that is out of range or not whole. A new value must be one that a person
could hold: in range, on the grid, and not a code. Ends are worked out in decimal arithmetic on the numbers as they
print, so 0.1 with a `max_change` of 0.2 reaches 0.3, and no tolerance is needed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.feature import DUST, Change, Feature, Point, Value, as_printed, shown
from surefoot.features.file import FeatureSet, Values, validate
from surefoot.features.points import off_grid, read_value
from surefoot.features.rules import Comparison, Rule, Term
from surefoot.features.waiting import aged, grown, longest_wait, wait_until

FLOAT_ROUNDING = 2.0**-47
"""What a few float64 operations may leave on a number, as a share of its size."""

_LIMITS = fields.table(
    change=Change, max_change=fields.Amount, range=fields.Interval, values=Values, end=fields.listed(Any, 10_000)
)


@dataclass(frozen=True)
class Room:
    """Where one feature of one person may go. Staying at `value` is allowed besides.

    A number may go to the points of [low, high] that lie on `feature.grid` and are not codes; `codes` lists those that
    are in the way. The ends lie on the grid, and may be infinite. They exclude `value` when it is out of range or off
    the grid, and both equal it when it cannot move. A category or an ordinal may go to `choices`, `value` among them.
    """

    value: Value
    low: float = 0.0
    high: float = 0.0
    codes: tuple[float, ...] = ()
    choices: tuple[Value, ...] = ()

    @property
    def fixed(self) -> bool:
        return len(self.choices) == 1 if self.choices else self.value is None or self.low == self.high == self.value


def room(feature: Feature, value: Value) -> Room:
    if not feature.is_number:
        return Room(value, choices=tuple(new for new in feature.values if not _refusal(feature, value, new)))
    here = feature.number(value)
    if feature.change != "none" and not feature.holds_code(value):
        low, high = _on_grid_inside(feature, *reach_of(feature, here))
        if low <= high:
            return _between(feature, value, low, high)
    return Room(value, here, here)


def full_room(feature: Feature, value: Value) -> Room:
    """The room, with the ends that lie on the grid only once they are floats. It holds all that `unreachable` allows.

    11 steps of 0.09090909090909091 pass 1 as decimals, yet give the float 1. Whatever denies a plan must use this one.
    Stored audits are re-derived with `room`.
    """
    free = room(feature, value)
    if feature.step is None or value is None:
        return free
    reach = filter(math.isfinite, reach_of(feature, float(value)))
    missed = [end for end in reach if end not in (value, free.low, free.high) and not _refusal(feature, value, end)]
    if not missed:
        return free
    ends = missed if free.fixed else [*missed, free.low, free.high]
    return _between(feature, value, min(ends), max(ends))


def room_in_time(features: FeatureSet, feature: Feature, value: Value) -> Room:
    """The full room; or, for a feature that grows, an interval that holds its room after every allowed wait."""
    free, latest = full_room(feature, value), grown(feature, value, features.time.max)
    if latest == value:
        return free
    here, latest = feature.number(value), feature.number(latest)
    if feature.change == "none":
        return Room(value, here, latest)
    return Room(value, min(here, reach_of(feature, here)[0]), max(latest, reach_of(feature, latest)[1]))


def _between(feature: Feature, value: Value, low: float, high: float) -> Room:
    return Room(value, low, high, tuple(code for code in feature.codes if low - DUST <= code <= high + DUST))


def reach_of(feature: Feature, value: float) -> tuple[float, float]:
    """The interval that the ranges, the direction and the largest move leave."""
    intervals = [interval for interval in (feature.range, feature.plan_range) if interval]
    intervals.append((value if feature.change == "up" else -math.inf, value if feature.change == "down" else math.inf))
    if feature.max_change is not None:
        intervals.append((_sum(value, -feature.max_change), _sum(value, feature.max_change)))
    return max(low for low, _ in intervals), min(high for _, high in intervals)


def _sum(first: float, second: float) -> float:
    return first + second if first % 1 == second % 1 == 0 else float(as_printed(first) + as_printed(second))


def _on_grid_inside(feature: Feature, low: float, high: float) -> tuple[float, float]:
    if feature.grid is None:
        return low, high
    anchor, spacing = (0, 1) if feature.step is None else map(as_printed, feature.grid)

    def steps(end: float) -> Fraction | float:
        return end if feature.step is None else (as_printed(end) - anchor) / spacing

    return (
        float(anchor + math.ceil(steps(low)) * spacing) if math.isfinite(low) else low,
        float(anchor + math.floor(steps(high)) * spacing) if math.isfinite(high) else high,
    )


def distance(feature: Feature, old: Value, new: Value) -> float:
    """The signed size of a move: in units, in levels, or 1 for a new category."""
    if feature.is_number:
        return feature.number(new) - feature.number(old)
    return feature.levels[new] - feature.levels[old] if feature.type == "ordinal" else float(new != old)


def changed(features: FeatureSet, original: Point, point: Point) -> list[Feature]:
    return [feature for feature in features.features if point[feature.name] != original[feature.name]]


def cost(features: FeatureSet, original: Point, point: Point) -> float:
    """The cost of the wait, once, and Σ unit cost · |change| from where that leaves the person."""
    return _cost(features, original, point, waited(features, original, point))


def _cost(features: FeatureSet, original: Point, point: Point, wait: int) -> float:
    start = aged(features, original, wait)
    moved = changed(features, start, point)
    moves = (one.unit_cost * abs(distance(one, start[one.name], point[one.name])) for one in moved)
    return sum(moves, float(wait * features.time.cost))


def waited(features: FeatureSet, original: Point, point: Point) -> int:
    """The cheapest wait that accounts for the features that grow with time; 0 if none does."""
    if all(point[one.name] == original[one.name] for one in features.ageing):
        return 0
    passive, fits = [one for one in features.ageing if one.change == "none"], []
    first = max((wait_until(one, original[one.name], point[one.name], features.time.max) for one in passive), default=0)
    for wait in range(first, 1 + (first if len(passive) == len(features.ageing) else longest_wait(features, original))):
        start = aged(features, original, wait)
        if any(start[one.name] != point[one.name] for one in passive):
            break
        onto_code = any(one.holds_code(start[one.name]) for one in changed(features, original, start))
        if not onto_code and not any(_refusal(one, start[one.name], point[one.name]) for one in features.ageing):
            too_many = _too_many(features, len(changed(features, start, point)), wait)
            fits.append((bool(too_many), _cost(features, original, point, wait), wait))
    return min(fits)[2] if fits else 0


def _too_many(features: FeatureSet, moves: int, wait: int) -> list[str]:
    """Waiting counts as one change, however many features grow."""
    steps, most = moves + (wait > 0), features.max_features_changed
    return [f"{steps} features change, but at most {most} may"] if most is not None and steps > most else []


def unreachable(features: FeatureSet, original: Point, point: Point, *, foreign: bool = False) -> list[str]:
    """Every action rule that the move from `original` to `point` breaks. Both come from `read_point`.

    A `foreign` point is another tool's, worked out in floats: it may miss a rule by the rounding of its numbers.
    """
    start = aged(features, original, wait := waited(features, original, point))
    moved, ends, found = changed(features, start, point), (original, point), []
    for feature in moved:
        old, new = start[feature.name], point[feature.name]
        if refusal := _refusal(feature, old, new):
            found.append(f"{feature.name} goes from {shown(old)} to {shown(new)}, but {refusal}")
    found += _too_many(features, len(moved), wait)
    for rule in features.rules:
        sizes = (abs(float(at[t.feature.name] or 0)) for t in rule.terms if t.feature.is_number for at in ends)
        if not rule.holds(point, original, FLOAT_ROUNDING * max(sizes, default=0.0) if foreign else 0.0):
            found.append(f"the rule {rule.describe()} is broken")
    return found


def _refusal(feature: Feature, old: Value, new: Value) -> str | None:
    """Why the feature cannot go from `old` to `new`."""
    if new == old:
        return None
    if feature.change == "none":
        return "no allowed wait has all that grows with time where it is" if feature.with_time else "it cannot change"
    if feature.holds_code(old):
        return "it holds a code for no data, which cannot change"
    if new is None:
        return "a value cannot go missing"
    move = distance(feature, old, new)
    if feature.change == ("up" if move < 0 else "down"):
        return f"it can only go {feature.change}"
    for interval in filter(None, (feature.range, feature.plan_range)):
        if not interval[0] <= float(new) <= interval[1]:
            return f"it must stay between {shown(interval[0])} and {shown(interval[1])}"
    here, there = (feature.number(old), float(new)) if feature.is_number else (0.0, move)
    if (most := feature.max_change) is not None and not _sum(here, -most) <= there <= _sum(here, most):
        return f"it can move by at most {shown(most)}"
    if not feature.is_number:
        return None if feature.plan_values is None or new in feature.plan_values else "that value is ruled out"
    if feature.holds_code(new):
        return "that is a code for no data"
    return None if feature.on_grid(there) == there else f"that is {off_grid(feature)}"


def with_limits(
    features: FeatureSet, limits: Mapping[str, Mapping[str, Any]] | None, max_changes: int | None = None
) -> FeatureSet:
    """The features with one person's own limits added: `change`, `max_change`, `range`, `values` or `end`.

    `range` and `values` say where a feature may move, and `end` where it must be, even if it starts elsewhere.
    A plan must meet both the file and the limits, so limits never widen anything. Noise and costs stay as they are.
    Those of a feature that grows with time bind its whole change, so they also shorten the wait.
    """
    if max_changes is not None and (
        features.max_features_changed is None or max_changes < features.max_features_changed
    ):
        features = replace(features, max_features_changed=max_changes)
    if limits is None or limits == {}:
        return features
    narrowed, rules = dict(features.by_name), features.rules
    with fields.within("limits", "limits"):
        if not isinstance(limits, Mapping):
            raise InputError(f'expected {{"name": {{"change": "none"}}}} or the like, but found {shown(limits)}.')
        for name, limit in limits.items():
            feature = features.feature(name)
            with fields.within(name):
                asked = _LIMITS(limit)
                rules += (_ending(feature, asked.pop("end")),) if "end" in asked else ()
                narrowed[name] = _narrowed(feature, asked)
                rules += _with_wait(feature, asked) if feature.with_time else ()
            if feature.with_time and ("max_change" in asked or asked.get("change") in ("none", "down")):
                growth = 0.0 if asked.get("change") in ("none", "down") else asked["max_change"]
                most = min(as_printed(growth) // as_printed(feature.with_time), features.time.max)
                features = replace(features, time=replace(features.time, max=most))
    return replace(features, features=tuple(narrowed.values()), rules=rules)


def _ending(feature: Feature, end: tuple[Any, ...]) -> Rule:
    """The rule that a number lies in the interval `end`, or that a category has one of those values."""
    if feature.is_number:
        low, high = fields.read(fields.Interval, "end", end)
        sides = (Comparison((Term(feature, way),), -way * as_printed(at), "<=") for way, at in ((-1, low), (1, high)))
        return Rule(tuple(sides), (), f"{shown(low)} <= {feature.name} <= {shown(high)}")
    allowed = [read_value(feature, value) for value in end]
    misses = Term(feature, 1, table=tuple(int(value not in allowed) for value in feature.values))
    return Rule((Comparison((misses,), 0, "<="),), (), f"{feature.name} is one of {shown(allowed)}")


def _with_wait(feature: Feature, limit: Mapping[str, Any]) -> tuple[Rule, ...]:
    """A feature's own limits count from where the wait leaves it. These rules hold the wait and the move together."""
    change, name, rules = (Term(feature, 1, change=True),), feature.name, []
    if "range" in limit:
        changes = (Comparison(change, 0, "!="),)
        rules.append(replace(_ending(feature, limit["range"]), when=changes, when_text=f"change({name}) != 0"))
    if (most := limit.get("max_change")) is not None and feature.change != "none":
        rules.append(Rule((Comparison(change, -as_printed(most), "<="),), (), f"change({name}) <= {shown(most)}"))
    return tuple(rules)


def _narrowed(feature: Feature, limit: Mapping[str, Any]) -> Feature:
    asked = {f"plan_{key}" if key in ("range", "values") else key: entry for key, entry in limit.items()}
    if "plan_values" in asked and not feature.is_number:
        asked["plan_values"] = tuple(read_value(feature, value) for value in asked["plan_values"])
    wish = replace(feature, **asked)
    validate(wish)
    directions = {feature.change, wish.change} - {"any"}
    change = "none" if len(directions) > 1 else directions.pop() if directions else "any"
    span, values = wish.plan_range, wish.plan_values
    if span and feature.plan_range:
        span = max(span[0], feature.plan_range[0]), min(span[1], feature.plan_range[1])
        if span[0] > span[1]:
            span, change = feature.plan_range, "none"
    if values and feature.plan_values is not None:
        values = tuple(value for value in values if value in feature.plan_values)
    most = min((most for most in (feature.max_change, wish.max_change) if most is not None), default=None)
    return replace(feature, change=change, max_change=most, plan_range=span, plan_values=values)
