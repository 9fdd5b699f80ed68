"""One `[[feature]]` table, read and written."""

from dataclasses import fields as dataclass_fields
from typing import Annotated, Any

from surefoot.errors import InputError, suggestion
from surefoot.features import fields
from surefoot.features.feature import Change, Encoding, Feature, FeatureType, shown

MAX_CODES = 100
Values = fields.words(10_000)

_TABLE = fields.table(
    name=fields.Text,
    label=fields.Text,
    type=FeatureType,
    range=fields.Interval,
    step=Annotated[fields.Amount, fields.NOT_ZERO],
    values=Values,
    codes=fields.listed(fields.Number, MAX_CODES),
    change=Change,
    max_change=fields.Amount,
    noise=fields.Amount,
    cost=fields.Amount,
    offset=fields.Number,
    scale=Annotated[fields.Number, fields.NOT_ZERO],
    encoding=Encoding,
    plan_range=fields.Interval,
    plan_values=Values,
)
_FOR_NUMBERS = ("range", "step", "codes", "noise", "plan_range")
_FOR_WORDS = ("values", "encoding", "plan_values")
_DEFAULTS = {field.name: field.default for field in dataclass_fields(Feature)}


def read_feature(entry: object) -> Feature:
    given = _TABLE(entry)
    if "name" not in given:
        raise InputError('it has no name. Add name = "..." with the name of its column.')
    feature = Feature(**given)
    validate(feature)
    return feature


def write_feature(feature: Feature) -> dict[str, Any]:
    """The table as plain JSON, without the keys that have their default."""
    defaults = _DEFAULTS | {"label": feature.name}
    given = {key: value for key in defaults if (value := getattr(feature, key)) != defaults[key]}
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
