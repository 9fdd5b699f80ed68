"""A person's own limits, as people type them: `income=none`, `debt=down`, `hours=20..40`, `savings=max:500`."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from surefoot.errors import InputError, suggestion
from surefoot.features.feature import folded, shown
from surefoot.features.points import NUMBER

Limits: TypeAlias = dict[str, dict[str, Any]]

_RANGE = re.compile(rf"({NUMBER.pattern})\s*\.\.\s*({NUMBER.pattern})")
_MOVE = re.compile(rf"max:\s*({NUMBER.pattern})")
_FORMS = "NAME=none, NAME=up, NAME=down, NAME=LOW..HIGH, NAME=max:MOVE, NAME=only:A|B, or NAME=end:LOW..HIGH or end:A|B"


def parse_limits(texts: Iterable[str]) -> Limits:
    """Limits of different kinds on one feature all hold."""
    limits: Limits = {}
    for text in texts:
        name, _, limit = (part.strip() for part in text.rpartition("="))
        if not name or (parsed := _parse_limit(limit)) is None:
            raise InputError(f"Cannot read the limit {shown(text)}. Write {_FORMS}.", "limits")
        key, value = parsed
        if limits.setdefault(name, {}).setdefault(key, value) != value:
            raise InputError(f"{shown(name)} has two limits on its {key}. Keep one.", "limits")
    return limits


def _parse_limit(text: str) -> tuple[str, Any] | None:
    if text.lower() in ("none", "up", "down"):
        return "change", text.lower()
    if match := _RANGE.fullmatch(text):
        return "range", [float(match[1]), float(match[2])]
    if match := _MOVE.fullmatch(text):
        return "max_change", float(match[1])
    if text.startswith("only:"):
        return "values", [value.strip() for value in text.removeprefix("only:").split("|")]
    if text.startswith("end:"):
        match = _RANGE.fullmatch(where := text.removeprefix("end:").strip())
        return "end", [float(match[1]), float(match[2])] if match else [value.strip() for value in where.split("|")]
    return None


def limits_in_row(cells: Mapping[str, Any], column: str) -> list[str]:
    """The limits in a row's cell, where semicolons set them apart."""
    found = [cell for name, cell in cells.items() if folded(name) == folded(column)]
    if not found:
        raise InputError(f"there is no column {shown(column)} of limits.{suggestion(column, cells)}", "limits")
    return [text for text in str(found[0] or "").split(";") if text.strip()]
