"""Strict readers for the entries of a feature file. They also read untrusted JSON, so they assume nothing."""

import numbers
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from surefoot.errors import InputError, suggestion
from surefoot.features.feature import shown

MAX_TEXT = 500
MAX_MAGNITUDE = 1e30
Word = TypeVar("Word", bound=str)


@contextmanager
def within(place: str, field: str | None = None) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}", error.field or field) from None


def table(entry: object, keys: Collection[str]) -> Mapping[str, Any]:
    """A mapping with known keys only. A null counts as absent."""
    if not isinstance(entry, Mapping):
        raise InputError(f"expected a table of keys and values, but found {shown(entry)}.")
    for key in entry:
        if key not in keys:
            hint = suggestion(str(key), keys) or f" The keys are {', '.join(keys)}."
            raise InputError(f"unknown key {shown(key)}.{hint}")
    return {key: value for key, value in entry.items() if value is not None}


def items(key: str, entry: object, limit: int) -> Sequence[Any]:
    if not isinstance(entry, list | tuple):
        raise InputError(f"{key} must be a list, not {shown(entry)}.")
    if len(entry) > limit:
        raise InputError(f"{key} has {len(entry):,} entries, and the limit is {limit:,}.")
    return entry


def text(key: str, entry: object) -> str:
    if not isinstance(entry, str) or not entry.strip():
        raise InputError(f"{key} must be text in quotes, not {shown(entry)}.")
    if len(entry) > MAX_TEXT:
        raise InputError(f"{key} is longer than the limit of {MAX_TEXT} characters.")
    return entry


def choice(key: str, entry: object, options: Sequence[Word]) -> Word:
    for option in options:
        if entry == option:
            return option
    hint = suggestion(entry, options) if isinstance(entry, str) else ""
    raise InputError(f"{key} must be one of {shown(list(options))}, not {shown(entry)}.{hint}")


def number(key: str, entry: Any) -> float:
    if isinstance(entry, bool) or not isinstance(entry, numbers.Real):
        raise InputError(f"{key} must be a number, not {shown(entry)}.")
    if not -MAX_MAGNITUDE <= entry <= MAX_MAGNITUDE:  # type: ignore[operator]
        raise InputError(f"{key} must be a finite number within ±{MAX_MAGNITUDE:g}, not {shown(entry)}.")
    return float(entry)


def amount(key: str, entry: object) -> float:
    if (value := number(key, entry)) < 0:
        raise InputError(f"{key} must be 0 or more, not {shown(entry)}.")
    return value


def divisor(key: str, entry: object) -> float:
    if abs(value := number(key, entry)) < 1 / MAX_MAGNITUDE:
        raise InputError(f"{key} must not be 0, or as near to it as {shown(entry)}.")
    return value


def interval(key: str, entry: object) -> tuple[float, float]:
    if not isinstance(entry, list | tuple) or len(entry) != 2:
        raise InputError(f"{key} must be [min, max], not {shown(entry)}.")
    low, high = (number(key, end) for end in entry)
    if low > high:
        raise InputError(f"{key} must be [min, max], but {shown(low)} is above {shown(high)}. Swap them.")
    if low < high:
        divisor(f"the width of {key}", high - low)
    return low, high


def words(key: str, entry: object, limit: int) -> tuple[str | int, ...]:
    """A list of distinct words or whole numbers."""
    seen: dict[str, str | int] = {}
    for word in items(key, entry, limit):
        if isinstance(word, bool) or not isinstance(word, str | int):
            raise InputError(f"{key} must be words or whole numbers. Put {shown(word)} in quotes.")
        if abs(word) > 2**53 if isinstance(word, int) else len(word) > MAX_TEXT:
            raise InputError(f"{key} holds {shown(word)}, which is too long.")
        if str(word) in seen:
            raise InputError(f"{key} lists {shown(word)} twice.")
        seen[str(word)] = word
    return tuple(seen.values())
