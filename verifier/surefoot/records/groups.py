"""Which group each value of a column belongs to: its own, a band of numbers, or the pool of the rare ones."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate, pairwise

from surefoot.claims.words import number
from surefoot.features.feature import Feature
from surefoot.inputs.explanations.facts import column_named
from surefoot.inputs.explanations.matching import NO_GROUP
from surefoot.inputs.tables.numbers import readings

MAX_GROUPS = 100
OTHER_GROUPS = "(all others)"

MOST_UNBANDED = 10
BANDS = 5

SMALL_GROUP = 30
"""Figures from fewer people than this are flagged."""


def grouping(by: str, values: Counter[str], features: Mapping[str, Feature]) -> dict[str, str]:
    """The group of each value, in the order in which groups are shown. Codes and gaps are never part of a band."""
    feature = features.get(column_named(by, features) or "")
    numbers = {value: found for value in values if (found := _number(value)) is not None}
    words = values.keys() - numbers.keys() - {NO_GROUP}
    numbers = {value: one for value, one in numbers.items() if not (feature and feature.holds_code(one))}
    is_amount = (
        feature.is_number if feature else by != "id" and sum(map(values.__getitem__, words)) <= values.total() / 2
    )
    bands = _bands(numbers, values) if is_amount and len(numbers) > MOST_UNBANDED else {}
    rest = sorted(values.keys() - bands.keys(), key=lambda value: (-values[value], value))
    return bands | pooled(rest)


def pooled(values: list[str]) -> dict[str, str]:
    """The first values are groups of their own: numbers by size, then words."""

    def order(name: str) -> tuple[bool, float, str]:
        is_number = name.removeprefix("-").replace(".", "", 1).isdecimal()
        return name.startswith("("), float(name) if is_number else math.inf, name

    groups = {value: value if place < MAX_GROUPS else OTHER_GROUPS for place, value in enumerate(values)}
    return dict(sorted(groups.items(), key=lambda pair: order(pair[1])))


def _number(text: str) -> float | None:
    found = next(iter(readings(text).values()), math.nan)
    return found if math.isfinite(found) else None


def _bands(numbers: dict[str, float], values: Counter[str]) -> dict[str, str]:
    """Bands of about equally many people, with ends that are as round as that allows."""
    rising = sorted(numbers, key=lambda value: (numbers[value], value))
    sizes, below = [numbers[value] for value in rising], list(accumulate(map(values.__getitem__, rising)))
    marks = [sizes[bisect_left(below, below[-1] * part / BANDS)] for part in range(BANDS + 1)]
    marks = sorted(
        {*marks, next((size for size in sizes if size > sizes[0]), sizes[0])} if marks[1] == marks[0] else set(marks)
    )
    cuts = [
        _rounded(mark, min(mark - low, high - mark) / 4)
        for low, mark, high in zip(marks, marks[1:], marks[2:], strict=False)
    ]
    ends = list(map(number, cuts or marks[-1:]))
    names = [f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} or more"]
    return {value: names[bisect_right(cuts or marks[-1:], numbers[value])] for value in rising}


def _rounded(value: float, slack: float) -> float:
    return next(near for digits in range(1, 18) if abs((near := float(f"{value:.{digits}g}")) - value) <= slack)
