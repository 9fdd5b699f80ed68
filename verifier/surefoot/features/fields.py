"""The kinds of entry in users' files, which pydantic checks, and its complaints in our words."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from surefoot.errors import InputError, suggestion
from surefoot.features.feature import shown

VERSION = 1
MAX_TEXT = 500
MAX_MAGNITUDE = 1e30
Word = TypeVar("Word", bound=str)

_STRICT = ConfigDict(strict=True, extra="forbid")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_COMPLAINTS = {
    "dict_type": "expected a table of keys and values, but found {found}.",
    "list_type": "{key} must be a list, not {found}.",
    "too_long": "{key} has {actual_length:,} entries, and the limit is {max_length:,}.",
    "string_type": "{key} must be text in quotes, not {found}.",
    "string_too_long": "{key} is longer than the limit of {max_length} characters.",
    "float_type": "{key} must be a number, not {found}.",
    "bool_type": "{key} must be true or false, not {found}.",
    "less_than_equal": "{key} must be {le:,} or less, not {found}.",
    "int_type": "{key} must be a whole number, not {found}.",
    "greater_than_equal": "{key} must be {ge} or more, not {found}.",
    "value_error": "{key} {error}",
}
"""By the type of pydantic's error."""


def must(test: Callable[[Any], object], complaint: str) -> AfterValidator:
    """A condition on an entry. `complaint` follows its key in the message, and may quote the entry as {}."""

    def check(value: Any) -> Any:
        if not test(value):
            raise ValueError(complaint.format(shown(value)))
        return value

    return AfterValidator(check)


def listed(kind: Any, limit: int | None = None) -> Any:
    """A list or a tuple, read as a tuple."""
    as_list = BeforeValidator(lambda entry: list(entry) if isinstance(entry, tuple) else entry)
    return Annotated[list[kind], Field(max_length=limit, fail_fast=True), as_list, AfterValidator(tuple)]


def words(limit: int) -> Any:
    """A list of distinct words or whole numbers."""
    return Annotated[listed(Name, limit), AfterValidator(_distinct)]


def _distinct(entries: tuple[str | int, ...]) -> tuple[str | int, ...]:
    for word, count in Counter(map(str, entries)).items():
        if count > 1:
            raise ValueError(f"lists {shown(word)} twice.")
    return entries


def _pair(entry: object) -> object:
    if not isinstance(entry, list | tuple) or len(entry) != 2:
        raise ValueError(f"must be [min, max], not {shown(entry)}.")
    return entry


def _ordered(ends: tuple[float, ...]) -> tuple[float, ...]:
    if ends[0] > ends[1]:
        raise ValueError(f"must be [min, max], but {shown(ends[0])} is above {shown(ends[1])}. Swap them.")
    if 0 < ends[1] - ends[0] < 1 / MAX_MAGNITUDE:
        raise ValueError(f"must not be as narrow as {shown(ends[1] - ends[0])}.")
    return ends


def _open_ends(ends: tuple[float | None, ...]) -> tuple[float, ...]:
    """JSON cannot spell infinity, so there an open end is null."""
    given = _ordered(tuple((math.inf if at else -math.inf) if end is None else end for at, end in enumerate(ends)))
    if not any(map(math.isfinite, given)) or any(map(math.isnan, given)):
        raise ValueError(f"needs a finite number at one end at least, not {shown(list(ends))}.")
    return given


NOT_ZERO = must(lambda value: abs(value) >= 1 / MAX_MAGNITUDE, "must not be 0, or as near to it as {}.")
Number = Annotated[float, must(lambda x: abs(x) <= MAX_MAGNITUDE, "must be a finite number within ±1e+30, not {}.")]
Amount = Annotated[Number, must(lambda value: value >= 0, "must be 0 or more, not {}.")]
Interval: Any = Annotated[listed(Number), BeforeValidator(_pair), AfterValidator(_ordered)]
OpenInterval: Any = Annotated[listed(float | None), BeforeValidator(_pair), AfterValidator(_open_ends)]
Text = Annotated[str, Field(max_length=MAX_TEXT), must(str.strip, "must be text in quotes, not {}.")]
Name = Annotated[
    Any,
    must(lambda x: isinstance(x, str) or type(x) is int, "must be words or whole numbers. Put {} in quotes."),
    must(lambda x: len(x) <= MAX_TEXT if isinstance(x, str) else abs(x) <= 2**53, "holds {}, which is too long."),
]
Version = Annotated[Any, must(lambda x: x == VERSION, "is {}, and this Surefoot reads version 1. Upgrade it.")]


def read(kind: Any, key: str, entry: object, keys: Collection[str] = ()) -> Any:
    """One entry, which messages call `key`; or a table with those `keys`."""
    try:
        return _adapter(kind).validate_python(entry, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
    key = str(first["loc"][0]) if keys and first["loc"] else key
    context, found = first.get("ctx", {}), first["input"]
    if first["type"] == "extra_forbidden":
        raise InputError(f"unknown key {shown(key)}." + (suggestion(key, keys) or f" The keys are {', '.join(keys)}."))
    if first["type"] == "literal_error":
        raise InputError(_not_among(key, found, context["expected"].split("'")[1::2]))
    wording = _COMPLAINTS.get(first["type"], "{key} cannot be {found}: {cause}.")
    raise InputError(wording.format(key=key, found=shown(found), cause=first["msg"].lower(), **context))


def table(**kinds: Any) -> Callable[[object], dict[str, Any]]:
    """A reader of tables that may have these keys, and no others. A null counts as absent."""
    optional = with_config(_STRICT)(TypedDict("Table", kinds, total=False))  # type: ignore[operator]

    def read_table(entry: object) -> dict[str, Any]:
        if isinstance(entry, Mapping):
            entry = {str(key): value for key, value in entry.items() if value is not None or key not in kinds}
        return read(optional, "", entry, kinds)

    return read_table


def choice(key: str, entry: Any, options: Collection[Word]) -> Word:
    """One of `options` that are known only at run time."""
    if not isinstance(entry, str) or entry not in options:
        raise InputError(_not_among(key, entry, options))
    return next(option for option in options if option == entry)


def _not_among(key: str, entry: object, options: Collection[str]) -> str:
    hint = suggestion(entry, options) if isinstance(entry, str) else ""
    return f"{key} must be one of {shown(list(options))}, not {shown(entry)}.{hint}"


@contextmanager
def within(place: str, field: str | None = None) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}", error.field or field) from None
