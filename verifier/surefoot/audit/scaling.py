"""Explanations in scaled units: undoing the scaling, and noticing when that was forgotten, or done twice."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefoot.audit.rounding import is_dust, nearest_possible
from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.feature import DUST, Feature, Point
from surefoot.features.file import FeatureSet
from surefoot.features.points import find_columns, read_value
from surefoot.features.tables.source import read_json

WIDE = 10.0
"""A feature whose values reach this size shows whether it has been scaled."""

SMALL = 5.0
"""Scaled values, by range or by standard deviation, seldom pass this size."""

_SPELLINGS = {"data_min": "min", "data_max": "max", "std": "scale", "feature_names_in": "names"}
_LAYOUT = 'Give JSON with the lists "min" and "max", or "mean" and "scale", and if you like "names".'


@dataclass(frozen=True)
class Scaler:
    """raw = offset + scaled × factor, in each column. Without `names`, the columns are in the model's order."""

    names: tuple[str, ...] | None
    offsets: tuple[float, ...]
    factors: tuple[float, ...]

    def columns(self, features: FeatureSet) -> dict[str, int]:
        """The column of each feature."""
        if self.names is not None:
            places = {name: place for place, name in enumerate(self.names)}
            return dict(zip(features.names, map(places.__getitem__, find_columns(features, places)), strict=True))
        if len(self.offsets) != len(features.names):
            raise InputError(f"it has {len(self.offsets)} columns, but the model takes {len(features.names)}.")
        return {name: place for place, name in enumerate(features.names)}

    def raw(self, features: FeatureSet, columns: dict[str, int], point: Point) -> Point:
        numbers = ((feature, columns[feature.name]) for feature in features.features if feature.is_number)
        return point | {
            feature.name: read_value(feature, self.offsets[at] + float(point[feature.name]) * self.factors[at])
            for feature, at in numbers
        }


def read_scaler(path: Path) -> Scaler:
    """The keys may also be spelt as the attributes of scikit-learn's MinMaxScaler and StandardScaler."""
    given = next(read_json(path), (None, None))[1]
    if isinstance(given, InputError):
        raise given
    if not isinstance(given, dict):
        raise InputError(f"it is not a scaler. {_LAYOUT}")
    lists = {_SPELLINGS.get(key.rstrip("_"), key.rstrip("_")): value for key, value in given.items()}
    if "data_min_" in given:
        lists["min"] = given["data_min_"]  # A MinMaxScaler's own `min_` is something else.
    if {"min", "max"} <= lists.keys():
        offsets, tops = _numbers(lists, "min"), _numbers(lists, "max")
        factors = tuple(top - offset for offset, top in zip(offsets, tops, strict=False))
        lengths = {len(offsets), len(tops)}
    elif {"mean", "scale"} <= lists.keys():
        offsets, factors = _numbers(lists, "mean"), _numbers(lists, "scale")
        lengths = {len(offsets), len(factors)}
    else:
        raise InputError(f"it is not a scaler. {_LAYOUT}")
    names = tuple(map(str, fields.words("names", lists["names"], 10**6))) if lists.get("names") else None
    if len(lengths | {len(names or offsets)}) > 1:
        raise InputError("its lists have different lengths. Give one entry for each feature.")
    if min(factors, default=0) < 0:
        raise InputError("a max is below its min, or a scale is negative.")
    return Scaler(names, offsets, tuple(factor or 1.0 for factor in factors))  # A constant column is only shifted.


def _numbers(lists: dict[str, Any], key: str) -> tuple[float, ...]:
    return tuple(fields.number(key, entry) for entry in fields.items(key, lists[key], 10**6))


def looks_scaled(features: FeatureSet, point: Point, example: Point | None) -> bool:
    """Whether all the features that are large in real life are small here, and at values that no person has.

    `example` is a point in raw units, which stands in for missing ranges.
    """
    wide = [feature for feature in features.features if feature.is_number and _size(feature, example) >= WIDE]
    values = [float(point[feature.name]) for feature in wide]
    if len(wide) < 2 or max(map(abs, values)) > SMALL:
        return False
    if any(not is_dust(value, nearest_possible(one, value)) for one, value in zip(wide, values, strict=True)):
        return True
    in_unit = all(-DUST <= value <= 1 + DUST for value in values)
    return in_unit and sum(DUST < value < 1 - DUST for value in values) >= 2


def looks_unscaled_twice(features: FeatureSet, point: Point, example: Point | None) -> bool:
    """Whether more than a third of the features lie far beyond their usual size."""
    sizes = {one.name: size for one in features.features if one.is_number and (size := _size(one, example)) >= WIDE}
    far = sum(abs(float(point[name])) > (2 if features.by_name[name].range else 20) * sizes[name] for name in sizes)
    return far > len(sizes) / 3


def _size(feature: Feature, example: Point | None) -> float:
    if feature.range:
        return max(map(abs, feature.range))
    return -math.inf if example is None else abs(float(example[feature.name]))
