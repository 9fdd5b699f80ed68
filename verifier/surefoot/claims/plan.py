"""Claims about what a person can do: this plan works; none is cheaper; no plan can work."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field

from surefoot.choices import Noise
from surefoot.claims.bands import Bands, band_box, band_words, check_ends
from surefoot.claims.claim import Amount, Claim, FalseClaim, exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box, noise_scales
from surefoot.claims.words import listing, noise_words, number, point_words
from surefoot.features.actions import Room, changed, cost, room_in_time, unreachable, waited, with_limits
from surefoot.features.feature import Feature, Point
from surefoot.features.file import FeatureSet
from surefoot.features.waiting import aged, wait_words
from surefoot.graph.query import Query, Region

if TYPE_CHECKING:
    from surefoot.claims.moves import NoneWithin

Limits: TypeAlias = dict[str, dict[str, Any]]

COST_TOLERANCE = 1e-9
"""The relative difference between two float64 sums of the same cost that is put down to rounding."""

_BOUNDS = ("cost_lower_bound", "budget", "delta_upper_bound")


class PlanClaim(Claim):
    """`point` can be reached from `original` at this cost, within the person's own `limits`, and is δ-robust.

    It stays so while the features in `bands` lie anywhere in those. No such plan costs less than `cost_lower_bound`.
    None that costs `budget` or less is robust at `delta_upper_bound`.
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
    cost_lower_bound: Amount | None = None
    budget: Amount | None = None
    delta_upper_bound: Amount | None = None

    each_model: ClassVar[bool] = True
    may_drift = True
    unless_none = ("max_changes", "wait", "bands", *_BOUNDS)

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

    def to_rule_out(self, classifier: Classifier) -> Sequence[NoneWithin]:
        if (self.budget is None) != (self.delta_upper_bound is None):
            raise FalseClaim("a budget and its bound on δ go together")
        limits = [(self.delta, self.cost_lower_bound)] if self.cost_lower_bound else []
        limits += [] if self.delta_upper_bound is None else [(self.delta_upper_bound, _ceiling(self.budget))]
        return [_none_within(classifier, self, self.noise, delta, ceiling) for delta, ceiling in limits]

    def unbounded(self) -> Self:
        return self.model_copy(update=dict.fromkeys(_BOUNDS))

    def _bound_words(self) -> list[str]:
        least, upper, budget = self.cost_lower_bound, self.delta_upper_bound, number(self.budget)
        words = [f"They cost {self.cost:.9g}{', which is not claimed to be the least' if least is None else ''}."]
        same = "No plan under the same limits, rules and noise"
        if least is not None:
            words.append(f"{same} costs less than {number(least)}.")
        if upper is not None:
            words.append(f"{same} that costs {budget} or less is robust at δ = {number(upper)} or more.")
        return words

    def describe(self, classifier: Classifier) -> list[str]:
        features = with_limits(classifier.features, self.limits, self.max_changes)
        bounded = bool(self.cost_lower_bound) or self.delta_upper_bound is not None
        scales = noise_scales(classifier, self.point, "all" if bounded else self.noise, self.original)
        start = aged(features, self.original, self.wait)
        moves = [f"{wait_words(features, self.wait)} (at {features.time.cost:.6g} each)"] if self.wait else []
        moves += (
            f"{item.name} from {number(start[item.name])} to {number(self.point[item.name])} "
            f"(at {item.unit_cost:.6g} a unit)"
            for item in changed(features, start, self.point)
        )
        rules = listing(rule.describe() for rule in features.rules)
        return [
            f"Plan: every input within noise δ = {number(self.delta)} of the plan gets {self.target!r}.",
            f"The person: {point_words(self.original)}.",
            f"The changes: {listing(moves)}.",
            *([band_words(self.bands)] if self.bands else []),
            *self._bound_words(),
            f"They keep to every feature's limits{', and to the person’s own' if self.limits else ''}.",
            *(["The file's plan_range, change and max_change bind moves, and not the wait."] if self.wait else []),
            *([] if self.max_changes is None else [f"There are at most {self.max_changes} of them."]),
            *(_moves_words(classifier, self, priced=True) + _terms_words(features) if bounded else []),
            f"The rules that they obey: {rules}.",
            *noise_words(classifier, scales, self.noise),
        ]


class NoPlanClaim(Claim):
    """No plan that the features, `limits` and `budget` allow `original` is δ-robust in this and all `further_models`.

    Without `delta`, no allowed move even reaches the target, so no plan exists at any δ. That region lets every
    feature use all its room at once. It leaves out rules, steps and the cap on changes, which only widens it.
    """

    kind: Literal["none_exists"] = "none_exists"
    target: str
    original: Point
    limits: Limits | None = None
    delta: Amount | None = None
    noise: Noise | None = None
    max_changes: int | None = None
    budget: Amount | None = None
    further_models: Annotated[int, Field(ge=1)] | None = None

    unless_none = ("delta", "noise", "max_changes", "budget", "further_models")

    @property
    def other_models(self) -> int:
        return self.further_models or 0

    def to_rule_out(self, classifier: Classifier) -> Sequence[NoneWithin]:
        if self.delta is not None and self.noise is not None:
            return [_none_within(classifier, self, self.noise, self.delta, _ceiling(self.budget))]
        if any(getattr(self, name) is not None for name in self.unless_none):
            raise FalseClaim("a claim about robust plans needs both its δ and its kind of noise")
        return ()

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        """Can an allowed move reach the target? The region is infinite where a feature has no limit."""
        if self.delta is not None:
            return ()
        space = classifier.space
        lower, upper, whole, groups = np.zeros(space.size), np.zeros(space.size), np.ones(space.size, dtype=bool), []
        for feature, free in _rooms(classifier, self):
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
        claim, terms = f"no allowed move takes the person to {self.target!r}", []
        if self.delta is not None and self.noise is not None:
            within = "" if self.budget is None else f" that costs {number(self.budget)} or less"
            claim = f"no allowed move{within} keeps {self.target!r} under noise δ = {number(self.delta)} or more"
            claim += f", in all {1 + self.other_models} models at once" * bool(self.other_models)
            features = with_limits(classifier.features, self.limits, self.max_changes)
            terms = [
                *_terms_words(features),
                f"The rules that a plan must obey: {listing(rule.describe() for rule in features.rules)}.",
                *noise_words(classifier, noise_scales(classifier, self.original), self.noise),
            ]
        return [
            f"No plan exists: {claim}.",
            f"The person: {point_words(self.original)}.",
            *_moves_words(classifier, self, priced=self.budget is not None),
            *terms,
        ]


def _rooms(classifier: Classifier, claim: PlanClaim | NoPlanClaim) -> list[tuple[Feature, Room]]:
    original = exact_point(classifier, claim.original, "starting point")
    limited = with_limits(classifier.features, claim.limits)
    return [(feature, room_in_time(limited, feature, original[feature.name])) for feature in limited.features]


def _none_within(
    classifier: Classifier, claim: PlanClaim | NoPlanClaim, noise: Noise, delta: float, ceiling: float
) -> NoneWithin:
    from surefoot.claims.moves import NoneWithin

    features = with_limits(classifier.features, claim.limits, claim.max_changes)
    return NoneWithin(
        features, exact_point(classifier, claim.original, "starting point"), claim.target, delta, noise, ceiling
    )


def _ceiling(budget: float | None) -> float:
    return math.inf if budget is None else budget * (1 + COST_TOLERANCE)


def _hull(free: Room) -> tuple[float, float]:
    here = free.low if free.value is None else float(free.value)
    return min(free.low, here), max(free.high, here)


def _moves_words(classifier: Classifier, claim: PlanClaim | NoPlanClaim, priced: bool) -> list[str]:
    """A claim that rules plans out says the less, the narrower they are. So it must name all that narrows them."""
    rooms = _rooms(classifier, claim)
    moves = (
        f"{feature.name} {_room_words(feature, free)}" + f" (at {feature.unit_cost:.6g} a unit)" * priced
        for feature, free in rooms
        if not free.fixed
    )
    return [
        f"The moves allowed{', after the person’s own limits' if claim.limits else ''}: {listing(moves)}.",
        f"These cannot move: {listing(feature.name for feature, free in rooms if free.fixed)}.",
    ]


def _terms_words(features: FeatureSet) -> list[str]:
    most, time = features.max_features_changed, features.time
    words = [] if most is None else [f"At most {most} features may change."]
    if features.ageing:
        growth = listing(f"{number(one.with_time)} to {one.name}" for one in features.ageing)
        words.append(
            f"A plan may {wait_words(features, time.max)} at most. Each costs {time.cost:.6g}, and adds {growth}."
        )
    return words


def _room_words(feature: Feature, free: Room) -> str:
    if not feature.is_number:
        return f"to any of {' / '.join(map(number, free.choices))}"
    low, high = _hull(free)
    how = " in whole numbers" * (feature.type == "integer")
    if feature.step and feature.grid:
        how = f" on steps of {number(feature.step)} from {number(feature.grid[0])}"
    if codes := [code for code in feature.codes if low <= code <= high]:
        how += f" but not {' / '.join(map(number, codes))}"
    how = "" if feature.change == "none" else how
    return f"from {number(low)} to {number(high)}{how}{', waiting included' * bool(feature.with_time)}"
