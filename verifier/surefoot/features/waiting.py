"""Waiting. A feature with `with_time = k` grows by k for each whole unit of time, up to the end of its range."""

from bisect import bisect_left

from surefoot.features.feature import Feature, Point, Value, as_printed
from surefoot.features.file import FeatureSet


def grown(feature: Feature, value: Value, wait: int) -> Value:
    """The value after that wait, in decimal arithmetic. A code stays, and so does a value past the range's end."""
    if not (feature.with_time and wait) or feature.holds_code(value):
        return value
    here, rate = feature.number(value), feature.with_time
    later = here + wait * rate if here % 1 == rate % 1 == 0 else as_printed(here) + wait * as_printed(rate)
    end = feature.range[1] if feature.range else 1e308
    return value if here >= end else feature.typed(float(min(later, end)))


def aged(features: FeatureSet, original: Point, wait: int | None) -> Point:
    """The person after that wait alone."""
    if not wait:
        return original
    return original | {item.name: grown(item, original[item.name], wait) for item in features.ageing}


def wait_until(feature: Feature, value: Value, wanted: Value, most: int) -> int:
    """The shortest wait that takes the value to `wanted` or beyond; or `most`."""
    if wanted == value or wanted is None or feature.holds_code(value):
        return 0
    return bisect_left(
        range(most), feature.number(wanted), key=lambda wait: feature.number(grown(feature, value, wait))
    )


def longest_wait(features: FeatureSet, original: Point) -> int:
    """The longest wait that is allowed and still changes something."""
    most, latest = features.time.max, aged(features, original, features.time.max)
    return max((wait_until(item, original[item.name], latest[item.name], most) for item in features.ageing), default=0)


def wait_words(features: FeatureSet, wait: int) -> str:
    unit = features.time.unit
    return f"wait {wait} {unit.removesuffix('s')}{'' if wait == 1 else 's'}"
