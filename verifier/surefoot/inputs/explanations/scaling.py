"""Explanations in scaled units: undoing the scaling, and noticing when that was forgotten, or done twice."""

import math
from dataclasses import dataclass
from pathlib import Path

from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.feature import DUST, Feature, Point
from surefoot.features.file import FeatureSet
from surefoot.features.points import find_columns, read_value
from surefoot.inputs.explanations.rounding import is_dust, nearest_possible
from surefoot.inputs.tables.source import read_json

WIDE = 10.0
"""A feature whose values reach this size shows whether it has been scaled."""

SMALL = 5.0
"""Scaled values, by range or by standard deviation, seldom pass this size."""

BLUR = 2.0**-22
"""The error of a scaled value near 1 that a tool has worked on in float32."""

_SPELLINGS = {"data_min": "min", "data_max": "max", "std": "scale", "feature_names_in": "names"}
_BOTH_PAIRS = 'The scaler\'s "min" and "max" were used. If the tool scaled by its "mean" and "scale", keep only those.'
_NAMES, _NUMBERS = fields.words(10**6), fields.listed(fields.Number, 10**6)
_LAYOUT = 'Give JSON with the lists "min" and "max", or "mean" and "scale", and if you like "names".'


@dataclass(frozen=True)
class Scaler:
    """raw = offset + scaled × factor, in each column. Without `names`, the columns are in the model's order."""

    names: tuple[str, ...] | None
    offsets: tuple[float, ...]
    factors: tuple[float, ...]
    notes: tuple[str, ...] = ()

    def columns(self, features: FeatureSet) -> dict[str, int]:
        """The column of each feature."""
        if self.names is not None:
            places = {name: place for place, name in enumerate(self.names)}
            return dict(zip(features.names, map(places.__getitem__, find_columns(features, places)), strict=True))
        if len(self.offsets) != len(features.names):
            raise InputError(f"it has {len(self.offsets)} columns, but the model takes {len(features.names)}.")
        return {name: place for place, name in enumerate(features.names)}

    def raw(self, features: FeatureSet, columns: dict[str, int], point: Point) -> Point:
        numbers = ((feature, columns[feature.name]) for feature in _numbers_at(features, point))
        return point | {
            feature.name: read_value(feature, self.offsets[at] + feature.number(point[feature.name]) * self.factors[at])
            for feature, at in numbers
        }

    def settled(self, features: FeatureSet, columns: dict[str, int], point: Point, marks: Point) -> Point:
        """The raw point, with each value moved onto its mark if float32 could not tell the two apart when scaled.

        Over a range of 100,000 that error grows to 0.01, which would pass for a change, or for a fraction of a whole
        number. Mere dust is forgiven everywhere, and so stays as given.
        """
        moved = {}
        for feature in (one for one in _numbers_at(features, point) if marks[one.name] is not None):
            at, value = columns[feature.name], feature.number(point[feature.name])
            blur = BLUR * max(self.factors[at], abs(value - self.offsets[at]))
            if DUST < abs(value - feature.number(marks[feature.name])) <= blur:
                moved[feature.name] = marks[feature.name]
        return point | moved


def read_scaler(path: Path, encoding: str | None = None) -> Scaler:
    """The keys may also be spelt as the attributes of scikit-learn's MinMaxScaler and StandardScaler."""
    given = next(read_json(path, encoding), (None, None))[1]
    if isinstance(given, InputError):
        raise given
    given = given if isinstance(given, dict) else {}
    lists = {_SPELLINGS.get(key.rstrip("_"), key.rstrip("_")): value for key, value in given.items()}
    for key in given.keys() & {"data_min_", "data_min"}:
        lists["min"] = given[key]  # A MinMaxScaler's own `min_` is something else.

    def numbers(key: str) -> tuple[float, ...]:
        return fields.read(_NUMBERS, key, lists[key])

    if {"min", "max"} <= lists.keys():
        ends = numbers("feature_range") if "feature_range" in lists else (0.0, 1.0)
        if len(ends) != 2 or ends[0] >= ends[1]:
            raise InputError("feature_range must be the scaled values of min and max, such as [-1, 1].")
        low, high = ends
        offsets, tops = numbers("min"), numbers("max")
        lengths = {len(offsets), len(tops)}
        factors = tuple((top - offset or 1.0) / (high - low) for offset, top in zip(offsets, tops, strict=False))
        offsets = tuple(offset - low * factor for offset, factor in zip(offsets, factors, strict=False))
    elif {"mean", "scale"} <= lists.keys():
        offsets, factors = numbers("mean"), numbers("scale")
        lengths = {len(offsets), len(factors)}
        if lists.get("with_mean") is False:  # A StandardScaler keeps `mean_` even if it does not subtract it.
            offsets = (0.0,) * len(offsets)
    else:
        raise InputError(f"it is not a scaler. {_LAYOUT}")
    names = tuple(map(str, fields.read(_NAMES, "names", lists["names"]))) if lists.get("names") else None
    if len(lengths | {len(names)} if names else lengths) > 1:
        raise InputError("its lists have different lengths. Give one entry for each feature.")
    if min(factors, default=0) < 0:
        raise InputError("a max is below its min, or a scale is negative.")
    factors = tuple(factor or 1.0 for factor in factors)  # A constant column is only shifted.
    return Scaler(names, offsets, factors, (_BOTH_PAIRS,) if {"min", "max", "mean", "scale"} <= lists.keys() else ())


def _numbers_at(features: FeatureSet, point: Point) -> list[Feature]:
    return [feature for feature in features.features if feature.is_number and point[feature.name] is not None]


def looks_scaled(features: FeatureSet, point: Point, example: Point | None) -> bool:
    """Whether all the features that are large in real life are small here, and at values that no person has.

    `example` is a point in raw units, which stands in for missing ranges.
    """
    wide = [feature for feature in _numbers_at(features, point) if _size(feature, example) >= WIDE]
    values = [feature.number(point[feature.name]) for feature in wide]
    if len(wide) < 2 or max(map(abs, values)) > SMALL:
        return False
    if any(not is_dust(value, nearest_possible(one, value)) for one, value in zip(wide, values, strict=True)):
        return True
    in_unit = all(-DUST <= value <= 1 + DUST for value in values)
    return in_unit and sum(DUST < value < 1 - DUST for value in values) >= 2


def looks_unscaled_twice(features: FeatureSet, point: Point, example: Point | None) -> bool:
    """Whether more than a third of the features lie far beyond their usual size."""
    sizes = {one.name: size for one in _numbers_at(features, point) if (size := _size(one, example)) >= WIDE}
    far = sum(
        abs(float(point[name] or 0)) > (2 if features.by_name[name].range else 20) * sizes[name] for name in sizes
    )
    return far > len(sizes) / 3


def _size(feature: Feature, example: Point | None) -> float:
    if feature.range:
        return max(map(abs, feature.range))
    return -math.inf if example is None else abs(float(example[feature.name] or 0))
