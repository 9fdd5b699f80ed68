"""Which way a semi-factual moves each feature, and how much room there is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError, suggestion
from surefoot.explain.integer_inputs import in_whole_steps, integer_inputs
from surefoot.features.actions import distance, full_room, with_limits
from surefoot.features.feature import DUST, Feature, Point, Value, shown
from surefoot.features.file import FeatureSet

_SAMPLES = np.linspace(0.0, 1.0, 17)[1:].tolist()
"""The fractions of its room at which a direction is tried, to see whether it leads towards the other class."""


@dataclass(frozen=True)
class Stretch:
    """One feature's room in one direction: from the person's value `start` to `end`."""

    feature: Feature
    start: Value
    end: Value

    @property
    def continuous(self) -> bool:
        return self.feature.is_number and self.feature.grid is None

    def at(self, fraction: float) -> Value:
        """The furthest value that a person could hold within that fraction of the room."""
        if self.start == self.end or (fraction >= 1 and not self.feature.holds_code(self.end)):
            return self.end
        feature, move = self.feature, fraction * distance(self.feature, self.start, self.end)
        if not feature.is_number:
            home, allowed = feature.levels[self.start], feature.plan_values
            passed = (feature.values[home + int(math.copysign(step, move))] for step in range(int(abs(move)), 0, -1))
            return next((level for level in passed if allowed is None or level in allowed), self.start)
        start, way = feature.number(self.start), math.copysign(1.0, move)
        if feature.grid is None:  # Five or six digits of the room are enough to print.
            digits = 5 - math.floor(math.log10(abs(feature.number(self.end) - start)))
            feature = replace(feature, range=None, step=10.0 ** -min(digits, 300))
        value = _short_of(feature, start + move, way)
        inside = all(low <= value <= high for low, high in filter(None, (self.feature.range, feature.plan_range)))
        return self.feature.typed(value) if way * (value - start) > 0 and inside else self.start

    def covered(self, fraction: float) -> float:
        """The part of the room that `at(fraction)` covers, after its rounding."""
        whole = distance(self.feature, self.start, self.end)
        return distance(self.feature, self.start, self.at(fraction)) / whole + 0.0 if whole else 0.0

    def length(self, fraction: float) -> float:
        """The size of the move to `at(fraction)`, as a part of the feature's range."""
        feature = self.feature
        span = feature.range[1] - feature.range[0] if feature.range else max(len(feature.values) - 1, 1)
        return abs(distance(feature, self.start, self.at(fraction))) / (span or 1)


def choose_stretches(
    classifier: Classifier,
    person: Point,
    own: int,
    vary: Sequence[str],
    limits: Mapping[str, Mapping[str, Any]] | None,
) -> list[list[Stretch]]:
    """The sets of stretches to try: one with all of `vary`, or else one for each changeable feature with room.

    A refused person has the room that the features allow, and an approved one the whole range.
    """
    features, integers = classifier.features, integer_inputs([classifier])
    if own == classifier.favourable:
        free: dict[str, Any] = {"change": "any", "max_change": None, "plan_range": None, "plan_values": None}
        features = replace(features, features=tuple(replace(feature, **free) for feature in features.features))
    features = with_limits(features, limits)
    held = (in_whole_steps(feature) if feature.name in integers else feature for feature in features.features)
    features = replace(features, features=tuple(held))
    if vary:
        asked = [_parse(features, text) for text in vary]
        if len({feature.name for feature, _ in asked}) < len(asked):
            raise InputError("vary names a feature twice. Give each one direction.", "vary")
        return [[_asked_for(classifier, person, own, feature, way) for feature, way in asked]]
    movable = {one.name for one in classifier.features.features if one.change != "none" and one.type != "category"}
    changeable = [feature for feature in features.features if feature.name in movable]
    bounded = [feature for feature in changeable if _bounded(feature, person[feature.name])]
    if changeable and not bounded:
        raise InputError("A semi-factual needs features with a range. Give them one in a feature file.", "features")
    stretches = (_stretch(classifier, person, own, feature, None) for feature in bounded)
    return [[stretch] for stretch in stretches if stretch.start != stretch.end] or [[]]


def _parse(features: FeatureSet, text: object) -> tuple[Feature, str | None]:
    if not isinstance(text, str):
        raise InputError(f"vary takes NAME, NAME:up or NAME:down, not {shown(text)}.", "vary")
    name, colon, way = (text, "", "") if text in features.by_name else text.rpartition(":")
    if colon and way not in ("up", "down") and name in features.by_name:
        raise InputError(f"vary {shown(text)}: the direction is up or down.{suggestion(way, ('up', 'down'))}", "vary")
    return (features.feature(name), way) if colon and way in ("up", "down") else (features.feature(text), None)


def _asked_for(classifier: Classifier, person: Point, own: int, feature: Feature, way: str | None) -> Stretch:
    if feature.type == "category":
        raise InputError(f"vary: {feature.name} is a category, which has no up or down. Make it an ordinal.", "vary")
    if not _bounded(feature, person[feature.name], way):
        raise InputError(f"vary: {feature.name} has no end to its room. Give it a range in a feature file.", "vary")
    return _stretch(classifier, person, own, feature, way)


def _ends(feature: Feature, value: Value) -> dict[str, Value]:
    """How far the feature may go in each direction; `value` itself where it has no room."""
    free = full_room(feature, value)
    if not feature.is_number:
        return {"down": free.choices[0], "up": free.choices[-1]}
    if value is None:
        return {"down": None, "up": None}
    ends = {"down": feature.typed(min(free.low, float(value))), "up": feature.typed(max(free.high, float(value)))}
    return {side: Stretch(feature, value, end).at(1.0) for side, end in ends.items()}


def _bounded(feature: Feature, value: Value, way: str | None = None) -> bool:
    ends = _ends(feature, value)
    return not any(ends[side] in (-math.inf, math.inf) for side in ([way] if way else ends))


def _stretch(classifier: Classifier, person: Point, own: int, feature: Feature, way: str | None) -> Stretch:
    """The stretch in direction `way`; or else in the only one allowed; or else towards the other class."""
    start = person[feature.name]
    both = {side: Stretch(feature, start, end) for side, end in _ends(feature, start).items()}
    if way or feature.change in both:
        return both[way or feature.change]
    return min(both.values(), key=lambda stretch: _approach(classifier, person, own, stretch))


def _approach(classifier: Classifier, person: Point, own: int, stretch: Stretch) -> tuple[float, float, float]:
    """Smallest for the stretch that changes the decision soonest, or else comes nearest to doing so."""
    path = [person | {stretch.feature.name: stretch.at(fraction)} for fraction in _SAMPLES]
    margins = classifier.margins(np.array([classifier.space.encode(point) for point in path]), own)
    flips = np.flatnonzero(margins <= 0)
    soonest = stretch.length(_SAMPLES[flips[0]]) if len(flips) else math.inf
    return soonest, float(margins.min()), -stretch.length(1.0)


def _short_of(feature: Feature, goal: float, way: float) -> float:
    """Moving in direction `way`, the last value of the feature's grid, up to `goal`, that is not a code."""
    spacing, value = feature.step or 1.0, feature.on_grid(goal)
    if way * (value - goal) > 0:
        value = feature.on_grid(value - way * spacing)
    for code in sorted(feature.codes, key=lambda code: -way * code):
        if abs(value - code) <= DUST:
            value = feature.on_grid(code - way * max(spacing, 3 * DUST))
    return value
