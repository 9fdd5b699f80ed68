"""The claim of a semi-factual: even if these features went this far, the decision would stay."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from surefoot.choices import Noise
from surefoot.claims.claim import Amount, Claim, FalseClaim, exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_scales, shaken
from surefoot.claims.words import listing, noise_words, number, point_words
from surefoot.features.actions import changed, distance
from surefoot.features.feature import Point, Value
from surefoot.graph.layers import Floats
from surefoot.graph.query import Query, Region


class SemifactualClaim(Claim):
    """Everything from `original` to `point`, which is the box of `ranges`, gets the target with noise δ on top."""

    kind: Literal["semifactual"] = "semifactual"
    target: str
    delta: Amount
    ranges: dict[str, Annotated[list[Value], Field(min_length=2, max_length=2)]]
    original: Point
    point: Point
    noise: Noise = "all"

    may_drift = True

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        original = exact_point(classifier, self.original, "starting point")
        point = exact_point(classifier, self.point, "far end")
        moved = changed(classifier.features, original, point)
        names = [*self.ranges, *(feature.name for feature in moved)]
        if self.ranges != ranges_between(classifier, original, point, names):
            raise FalseClaim("the ranges do not run from the starting point to the far end")
        for feature in moved:
            if feature.type == "category" or feature.holds_code(original[feature.name]):
                raise FalseClaim(f"{feature.name} holds a category or a code, which has no range to move through")
        region = path_box(classifier, original, point, self.delta, self.noise)
        return [classifier.query(region, classifier.class_index(self.target))]

    def describe(self, classifier: Classifier) -> list[str]:
        spans = listing(f"{name} from {number(low)} to {number(high)}" for name, (low, high) in self.ranges.items())
        return [
            f"Semi-factual: the decision stays {self.target!r} all through these ranges, "
            f"with noise δ = {number(self.delta)} on top: {spans}.",
            f"The person: {point_words(self.original)}.",
            *noise_words(classifier, _path_scales(classifier, self.original, self.point, self.noise), self.noise),
        ]


def ranges_between(
    classifier: Classifier, original: Point, point: Point, names: Iterable[str]
) -> dict[str, list[Value]]:
    """{name: [low, high]} for each of the named features."""
    ranges = {}
    for feature in map(classifier.features.feature, names):
        start, end = original[feature.name], point[feature.name]
        ranges[feature.name] = [end, start] if distance(feature, start, end) < 0 else [start, end]
    return ranges


@np.errstate(over="ignore")
def path_box(classifier: Classifier, original: Point, point: Point, delta: float, noise: Noise) -> Region:
    """The box from `original` to `point` with noise δ on top. An ordinal takes every level on its way."""
    start, end = classifier.space.encode(original), classifier.space.encode(point)
    widths = delta * _path_scales(classifier, original, point, noise)
    lower, upper = shaken(classifier, np.minimum(start, end), np.maximum(start, end), widths)
    whole, groups = np.zeros(len(lower), dtype=bool), []
    for feature in changed(classifier.features, original, point):
        if not feature.is_number:
            slot = classifier.space.slots[feature.name]
            first, last = slot.start + np.flatnonzero(upper[slot])
            upper[first:last], whole[slot] = 1.0, True
            groups.append(tuple(range(first, last + 1)))
    return Region(lower, upper, whole if groups else None, tuple(groups))


def _path_scales(classifier: Classifier, original: Point, point: Point, noise: Noise) -> Floats:
    """Codes are read at the start, so a feature cannot shed its noise by ending on one."""
    return noise_scales(classifier, original, noise, point)
