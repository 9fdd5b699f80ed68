"""results.csv: the rows for a spreadsheet."""

import csv
import io
from typing import Any

from surefoot.claims.words import number
from surefoot.inputs.explanations.item import Json

_PLAIN = ("row", "id", "group", "kind", "target", "delta", "outcome", "verdict", "evidence")
_CHECKS = ("valid", "valid_rounded", "valid_within_limits", "feasible", "reachable", "same_for_everyone", "shared_by")
_DETAILS = ("causes", "problems", "obstacles", "reason", "error", "seconds")
_RADIUS = ("proved", "refuted")
_REPAIR = ("status", "cost", "extra_cost")

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001
_LONGEST_CELL = 32_000


def sheet_header() -> bytes:
    """The byte order mark makes Excel read UTF-8."""
    names = [*_PLAIN, *_CHECKS, *(f"radius_{name}" for name in _RADIUS), "cost", "changes"]
    names += [*(f"repair_{name}" for name in _REPAIR), "repair_changes", *_DETAILS, "certificate"]
    return "\ufeff".encode() + _line(names)


def sheet_line(row: Json) -> bytes:
    bracket, repair = row["radius"] or {}, row["repair"] or {}
    cells = [*map(row.get, (*_PLAIN, *_CHECKS)), *map(bracket.get, _RADIUS), row["cost"], _moves(row["changes"])]
    cells += [*map(repair.get, _REPAIR), _moves(repair.get("changes"))]
    return _line([*cells, *map(row.get, _DETAILS), row["certificates"].get("check")])


def _moves(changes: Json | None) -> list[str]:
    return [f"{name}: {number(move['from'])} to {number(move['to'])}" for name, move in (changes or {}).items()]


def _line(cells: list[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_cell, cells))
    return text.getvalue().encode(errors="backslashreplace")


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return value
    text = "; ".join(value) if isinstance(value, list) else value or ""
    text = "".join(char if char >= " " else " " for char in text[:_LONGEST_CELL]) if not text.isprintable() else text
    return ("'" if text.lstrip().startswith(_FORMULA_STARTS) else "") + text[:_LONGEST_CELL]
