"""Points as callers give them, and whether a person could be at one."""

import math
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from functools import lru_cache
from typing import Any

from surefoot.errors import InputError, suggestion
from surefoot.features.feature import Feature, Point, Value, folded, shown
from surefoot.features.file import FeatureSet

NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})
"""What people and programs write in a cell that has no value."""

_IF_MISSING = " If the model takes missing values, set missing = true for it."
_NOT_A_FEATURE = re.compile(r"id|delta|index|level 0|unnamed: \d+|#|")


def read_point(features: FeatureSet, given: Any) -> Point:
    """The point in a mapping, a sequence or a pandas row, with its values in the order of the features.

    Keys that name no feature are ignored. The values are kept as they are, whole or not, in range or not.
    """
    record = given if type(given) is dict else _as_record(given)
    if isinstance(record, list):
        if len(record) != len(features.names):
            raise InputError(f"The point has {len(record)} values, but the model takes {len(features.names)}.", "point")
        values = record
    else:
        keys = features.names if record.keys() >= features.by_name.keys() else find_columns(features, record)
        values = [record[key] for key in keys]
    return {feature.name: read_value(feature, value) for feature, value in zip(features.features, values, strict=True)}


def named_after(features: FeatureSet, given: Any) -> FeatureSet:
    """The features under the names that the point `given` uses, if theirs are placeholders; else `features` itself.

    The same names give the same object, so it can key a cache.
    """
    if not features.unnamed or isinstance(record := _as_record(given), list):
        return features
    names = tuple(str(key).strip() for key in find_columns(features, record))
    return features if names == features.names else _renamed(features, names)


@lru_cache(maxsize=16)
def _renamed(features: FeatureSet, names: tuple[str, ...]) -> FeatureSet:
    renamed = (replace(feature, name=name, label=name) for feature, name in zip(features.features, names, strict=True))
    return replace(features, features=tuple(renamed), unnamed=False)


def _as_record(given: Any) -> Mapping[Any, Any] | list[Any]:
    if isinstance(given, Mapping):
        return given
    if hasattr(given, "columns") and hasattr(given, "iloc"):
        if len(given) != 1:
            raise InputError(f"Expected one point, but the table has {len(given)} rows. Pass one row.", "point")
        given = given.iloc[0]
    if hasattr(given, "_asdict"):
        return dict(given._asdict())
    if hasattr(given, "iloc") and any(isinstance(key, str) for key in given.index):
        if not given.index.is_unique:
            raise InputError(f"The row has {shown(given.index[given.index.duplicated()][0])} twice.", "point")
        return dict(zip(given.index, given.tolist(), strict=True))
    if hasattr(given, "ravel") and not hasattr(given, "iloc"):
        return list(given.ravel().tolist())
    if isinstance(given, str | bytes | Set) or not isinstance(given, Iterable):
        raise InputError(f"A point is a mapping from names to values, or a list of them, not {shown(given)}.", "point")
    return list(given)


def find_columns(features: FeatureSet, record: Mapping[Any, Any]) -> list[Any]:
    """The key of `record` that holds each feature, whatever its letter case and spacing."""
    spellings: dict[str, list[Any]] = {}
    for key in record:
        spellings.setdefault(folded(str(key)), []).append(key)
    found = {
        name: [name] if name in record else [k for k in spellings.get(folded(name), ()) if k not in features.by_name]
        for name in features.names
    }
    if missing := [name for name, keys in found.items() if not keys]:
        if features.unnamed:
            return _columns_in_order(features, record)
        used = {key for keys in found.values() for key in keys}
        raise _missing(missing, [str(key) for key in record if key not in used])
    for name, keys in found.items():
        if len(keys) > 1:
            raise InputError(f"Both {shown(keys[0])} and {shown(keys[1])} could be {name}. Remove one.", name)
    return [keys[0] for keys in found.values()]


def _missing(missing: list[str], spare: list[str]) -> InputError:
    listed = ", ".join(missing[:5]) + (f" and {len(missing) - 5} more" if len(missing) > 5 else "")
    message = f"The feature {listed} is missing." if len(missing) == 1 else f"The features {listed} are missing."
    for key in spare[:50]:
        if not is_bookkeeping(key) and (hint := suggestion(key, missing[:200])):
            return InputError(f"{message} {shown(key)} is not a feature.{hint}", missing[0])
    return InputError(f"{message} Every feature needs a value under its name.", missing[0])


def is_bookkeeping(key: object) -> bool:
    """Whether a column's name is that of an id, a δ or a row index."""
    return _NOT_A_FEATURE.fullmatch(folded(str(key))) is not None


def _columns_in_order(features: FeatureSet, record: Mapping[Any, Any]) -> list[Any]:
    """The columns that can be inputs, when there are just as many as the model takes."""
    keys = [key for key in record if not is_bookkeeping(key)]
    if len(keys) > len(features.names) and all(feature.is_number for feature in features.features):
        keys = [key for key in keys if not _is_word(record[key])]
    if len(keys) != len(features.names) or len({str(key).strip() for key in keys}) < len(keys):
        raise InputError(
            f"The model takes {len(features.names)} inputs and does not name them, but {len(keys)} columns could be "
            "inputs. Give just its inputs, in its order, or name them in a feature file (`surefoot init` drafts one).",
            "point",
        )
    return keys


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and folded(cell) not in MISSING and re.match(r"\W*(\d|inf)", cell) is None


def read_value(feature: Feature, given: Any) -> Value:
    """One feature's value: a finite number, one of its `values`, or None where it may be missing."""
    if not feature.is_number:
        return _read_word(feature, given)
    if feature.filler is not None and is_missing(given):
        return None
    if not math.isfinite(number := given if type(given) is float else _as_float(feature, given)):
        fault = "NaN" if math.isnan(number) else "infinite"
        raise InputError(
            f"{feature.name} is {fault}. Give a finite number.{_IF_MISSING * math.isnan(number)}", feature.name
        )
    return feature.typed(number)


def is_missing(cell: Any) -> bool:
    """None, NaN, an empty cell, or a data frame's own marks."""
    return cell is None or folded(str(cell)) in MISSING or str(cell) == "<NA>"


def _as_float(feature: Feature, given: Any) -> float:
    if given is None or (isinstance(given, str) and not given.strip()):
        codes = f", or one of its codes for no data ({', '.join(map(shown, feature.codes))})" if feature.codes else ""
        raise InputError(f"{feature.name} is empty. Give a number{codes}.{_IF_MISSING}", feature.name)
    if isinstance(given, str):
        if NUMBER.fullmatch(given.strip()):
            return float(given)
    elif not isinstance(given, bytes) and (not isinstance(given, bool) or feature.range == (0, 1)):
        try:
            return float(given)
        except OverflowError:
            return math.inf
        except (TypeError, ValueError):
            pass
    raise InputError(f"{feature.name} is {shown(given)}, which is not a finite number.", feature.name)


def _read_word(feature: Feature, given: Any) -> Value:
    if isinstance(given, str | int | float) and given in feature.levels:
        return feature.values[feature.levels[given]]
    word = "" if given is None else shown(given) if isinstance(given, int) else str(given)
    matches = [value for value in feature.values if folded(str(value)) == folded(word)]
    if not matches and NUMBER.fullmatch(word.strip()):
        matches = [value for value in feature.values if NUMBER.fullmatch(str(value)) and float(value) == float(word)]
    if len(matches) == 1:
        return matches[0]
    words = [str(value) for value in feature.values]
    hint = suggestion(word, words) or f" Its values are {', '.join(words[:12])}{', ...' if len(words) > 12 else '.'}"
    fault = f"has no value {shown(word)}" if word.strip() else "is empty"
    raise InputError(f"{feature.name} {fault}.{hint}", feature.name)


def off_grid(feature: Feature) -> str:
    """What is wrong with a value that misses the feature's grid."""
    if feature.step is None or feature.grid is None:
        return "not a whole number"
    return f"not on a step of {shown(feature.step)} from {shown(feature.grid[0])}"
