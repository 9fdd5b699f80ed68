"""One `[[feature]]` table, read and written."""

from collections.abc import Callable
from dataclasses import fields as dataclass_fields
from typing import Any, get_args

from surefoot.errors import InputError, suggestion
from surefoot.features import fields
from surefoot.features.feature import Change, Encoding, Feature, FeatureType, shown

MAX_VALUES = 10_000
MAX_CODES = 100

READERS: dict[str, Callable[[str, Any], Any]] = {
    "name": fields.text,
    "label": fields.text,
    "type": lambda key, entry: fields.choice(key, entry, get_args(FeatureType)),
    "range": fields.interval,
    "step": lambda key, entry: fields.divisor(key, fields.amount(key, entry)),
    "values": lambda key, entry: fields.words(key, entry, MAX_VALUES),
    "codes": lambda key, entry: tuple(fields.number(key, code) for code in fields.items(key, entry, MAX_CODES)),
    "change": lambda key, entry: fields.choice(key, entry, get_args(Change)),
    "max_change": fields.amount,
    "noise": fields.amount,
    "cost": fields.amount,
    "offset": fields.number,
    "scale": fields.divisor,
    "encoding": lambda key, entry: fields.choice(key, entry, get_args(Encoding)),
    "plan_range": fields.interval,
    "plan_values": lambda key, entry: fields.words(key, entry, MAX_VALUES),
}
_FOR_NUMBERS = ("range", "step", "codes", "noise", "plan_range")
_FOR_WORDS = ("values", "encoding", "plan_values")
_DEFAULTS = {field.name: field.default for field in dataclass_fields(Feature)}


def read_feature(entry: object) -> Feature:
    given = fields.table(entry, READERS)
    if "name" not in given:
        raise InputError('it has no name. Add name = "..." with the name of its column.')
    feature = Feature(**{key: READERS[key](key, value) for key, value in given.items()})
    validate(feature)
    return feature


def write_feature(feature: Feature) -> dict[str, Any]:
    """The table as plain JSON, without the keys that have their default."""
    defaults = _DEFAULTS | {"label": feature.name}
    given = {key: value for key in READERS if (value := getattr(feature, key)) != defaults[key]}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}


def validate(feature: Feature) -> None:
    """Refuse keys that do not go together."""
    for key in _FOR_WORDS if feature.is_number else _FOR_NUMBERS:
        if getattr(feature, key) != _DEFAULTS[key] and not (key == "noise" and feature.noise == 0):
            types = '"category" or "ordinal"' if feature.is_number else '"real" or "integer"'
            raise InputError(f"{key} does not apply to type {feature.type!r}. Remove it, or set type to {types}.")
    if feature.type == "integer" and feature.grid and not all(float(part).is_integer() for part in feature.grid):
        raise InputError("an integer's step, and the low end of the range that it counts from, must be whole.")
    if not feature.is_number and not feature.values:
        raise InputError(f'type {feature.type!r} needs its values, such as values = ["rent", "own"].')
    if feature.type == "category" and (feature.change in ("up", "down") or feature.max_change is not None):
        raise InputError('a category has no order, so no up, down or max_change. Use type = "ordinal" for that.')
    for value in feature.plan_values or ():
        if value not in feature.levels:
            raise InputError(f"it has no value {shown(value)}.{suggestion(str(value), map(str, feature.values))}")
