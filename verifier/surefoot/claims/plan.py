"""Claims about what a person can do: this plan works; no plan can."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from surefoot.choices import Noise
from surefoot.claims.bands import Bands, band_box, band_words, check_ends
from surefoot.claims.claim import Amount, Claim, FalseClaim, exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box, noise_scales
from surefoot.claims.words import listing, noise_words, number, point_words
from surefoot.features.actions import Room, changed, cost, room_in_time, unreachable, waited, with_limits
from surefoot.features.feature import Feature, Point
from surefoot.features.waiting import aged, wait_words
from surefoot.graph.query import Query, Region

Limits: TypeAlias = dict[str, dict[str, Any]]

COST_TOLERANCE = 1e-9
"""The relative difference between two float64 sums of the same cost that is put down to rounding."""


class PlanClaim(Claim):
    """`point` can be reached from `original` at this cost, within the person's own `limits`, and is δ-robust.

    It stays so while the features in `bands` lie anywhere in those.
    """

    kind: Literal["plan"] = "plan"
    target: str
    delta: Amount
    cost: Amount
    original: Point
    point: Point
    noise: Noise = "all"
    limits: Limits | None = None
    max_changes: int | None = None
    wait: int | None = None
    bands: Bands | None = None

    each_model: ClassVar[bool] = True
    may_drift = True
    unless_none = ("max_changes", "wait", "bands")

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        original = exact_point(classifier, self.original, "starting point")
        point = exact_point(classifier, self.point, "plan")
        features = with_limits(classifier.features, self.limits, self.max_changes)
        if broken := unreachable(features, original, point):
            raise FalseClaim(f"the plan cannot be reached: {listing(broken)}")
        if (wait := waited(features, original, point)) != (self.wait or 0):
            raise FalseClaim(f"the plan's wait is {wait}, not {self.wait or 0}")
        true_cost = cost(features, original, point)
        if not math.isclose(true_cost, self.cost, rel_tol=COST_TOLERANCE):
            raise FalseClaim(f"the plan costs {number(true_cost)}, not {number(self.cost)}")
        region = noise_box(classifier, point, self.delta, self.noise, original)
        if self.bands:
            check_ends(classifier, point, self.bands)
            region = band_box(classifier, region, point, self.bands)
        return [classifier.query(region, classifier.class_index(self.target))]

    def describe(self, classifier: Classifier) -> list[str]:
        features = classifier.features
        start = aged(features, self.original, self.wait)
        moves = [f"{wait_words(features, self.wait)} (at {features.time.cost:.6g} each)"] if self.wait else []
        moves += (
            f"{item.name} from {number(start[item.name])} to {number(self.point[item.name])} "
            f"(at {item.unit_cost:.6g} a unit)"
            for item in changed(features, start, self.point)
        )
        rules = listing(rule.describe() for rule in classifier.features.rules)
        return [
            f"Plan: every input within noise δ = {number(self.delta)} of the plan gets {self.target!r}.",
            f"The person: {point_words(self.original)}.",
            f"The changes: {listing(moves)}.",
            *([band_words(self.bands)] if self.bands else []),
            f"They cost {self.cost:.9g}, which is not claimed to be the least.",
            f"They keep to every feature's limits{', and to the person’s own' if self.limits else ''}.",
            *(["The file's plan_range, change and max_change bind moves, and not the wait."] if self.wait else []),
            *([] if self.max_changes is None else [f"There are at most {self.max_changes} of them."]),
            f"The rules that they obey: {rules}.",
            *noise_words(classifier, noise_scales(classifier, self.point, self.noise, self.original), self.noise),
        ]


class NoPlanClaim(Claim):
    """No move that the features and `limits` allow takes `original` to the target, so no plan exists at any δ.

    The region lets every feature use all its room at once. Rules, steps and the number of features that may change
    are left out, which only widens it.
    """

    kind: Literal["none_exists"] = "none_exists"
    target: str
    original: Point
    limits: Limits | None = None

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        """Can an allowed move reach the target? The region is infinite where a feature has no limit."""
        space = classifier.space
        lower, upper, whole, groups = np.zeros(space.size), np.zeros(space.size), np.ones(space.size, dtype=bool), []
        for feature, free in self._rooms(classifier):
            slot = space.slots[feature.name]
            if feature.is_number:
                lower[slot], upper[slot] = _hull(free)
                whole[slot] = feature.type == "integer" and feature.step is None and feature.number(free.value) % 1 == 0
                whole[slot] &= not feature.with_time
            else:
                upper[slot] = [value in free.choices for value in feature.values]
                lower[slot] = upper[slot] * free.fixed
                groups += [] if free.fixed else [tuple(range(slot.start, slot.stop))]
        region = Region(lower, upper, whole, tuple(groups))
        return [classifier.reach_query(region, classifier.class_index(self.target))]

    def describe(self, classifier: Classifier) -> list[str]:
        rooms = self._rooms(classifier)
        moves = (f"{feature.name} {_room_words(feature, free)}" for feature, free in rooms if not free.fixed)
        return [
            f"No plan exists: no allowed move takes the person to {self.target!r}.",
            f"The person: {point_words(self.original)}.",
            f"The moves allowed{', after the person’s own limits' if self.limits else ''}: {listing(moves)}.",
            f"These cannot move: {listing(feature.name for feature, free in rooms if free.fixed)}.",
        ]

    def _rooms(self, classifier: Classifier) -> list[tuple[Feature, Room]]:
        original = exact_point(classifier, self.original, "starting point")
        limited = with_limits(classifier.features, self.limits)
        return [(feature, room_in_time(limited, feature, original[feature.name])) for feature in limited.features]


def _hull(free: Room) -> tuple[float, float]:
    here = free.low if free.value is None else float(free.value)
    return min(free.low, here), max(free.high, here)


def _room_words(feature: Feature, free: Room) -> str:
    if not feature.is_number:
        return f"to any of {' / '.join(map(number, free.choices))}"
    low, high = _hull(free)
    how = ", waiting included" if feature.with_time else " in whole numbers" if feature.type == "integer" else ""
    return f"from {number(low)} to {number(high)}{how}"
