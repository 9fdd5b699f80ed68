"""Bands: how far features may stray from a plan, all at once, beyond what noise covers."""

from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from surefoot.claims.claim import FalseClaim, exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.words import listing, number
from surefoot.features.actions import distance
from surefoot.features.feature import Point, Value
from surefoot.graph.query import Region

Bands: TypeAlias = dict[str, Annotated[list[Value], Field(min_length=2, max_length=2)]]


def band_box(classifier: Classifier, box: Region, point: Point, bands: Bands) -> Region:
    """The point's noise `box`, stretched to hold each band [low, high]. An ordinal takes every level between."""
    lower, upper = box.lower.copy(), box.upper.copy()
    whole, groups = np.zeros(len(lower), dtype=bool), []
    for name, (low, high) in bands.items():
        feature, value = classifier.features.feature(name), point[name]
        if feature.type == "category" or feature.holds_code(value) or None in (low, high):
            raise FalseClaim(f"{name} holds a category or a code, which has no band")
        if distance(feature, low, value) < 0 or distance(feature, value, high) < 0:
            raise FalseClaim(f"the band of {name} does not hold the plan's own value")
        at = classifier.space.slots[name].start
        if feature.is_number:
            lower[at], upper[at] = min(lower[at], feature.number(low)), max(upper[at], feature.number(high))
        elif low != high:
            levels = list(range(at + feature.levels[low], at + feature.levels[high] + 1))
            lower[levels], upper[levels], whole[levels] = 0.0, 1.0, True
            groups.append(tuple(levels))
    return Region(lower, upper, whole if groups else None, tuple(groups))


def band_words(bands: Bands) -> str:
    spans = listing(f"{name} from {number(low)} to {number(high)}" for name, (low, high) in bands.items())
    return (
        f"It also holds while these lie anywhere in their bands, all at once, with no noise on top of a band: {spans}."
    )


def check_ends(classifier: Classifier, point: Point, bands: Bands) -> None:
    """Raise unless each end of a certificate's bands is a value of its feature."""
    for side in (0, 1):
        exact_point(classifier, point | {name: ends[side] for name, ends in bands.items()}, "end of the bands")
