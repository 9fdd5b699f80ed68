"""results.csv: the rows for a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from surefoot.explain.flat import moves
from surefoot.inputs.explanations.item import Json

_PLAIN = ("row", "id", "group", "kind", "target", "delta", "outcome", "verdict", "evidence")
_CHECKS = ("valid", "valid_rounded", "valid_within_limits", "feasible", "reachable", "same_for_everyone", "shared_by")
_DETAILS = ("causes", "problems", "obstacles", "reason", "error", "seconds")

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001
_LONGEST_CELL = 32_000


def sheet(rows: Iterable[Json]) -> Iterator[bytes]:
    """The byte order mark makes Excel read UTF-8."""
    for place, cells in enumerate(map(_columns, rows)):
        yield (b"" if place else "\ufeff".encode() + _line(cells)) + _line(cells.values())


def _columns(row: Json) -> Json:
    bracket, repair = row["radius"] or {}, row["repair"] or {}
    cells = {name: row.get(name) for name in (*_PLAIN, *_CHECKS)}
    cells |= {f"radius_{name}": bracket.get(name) for name in ("proved", "refuted")}
    cells |= {"cost": row["cost"], "changes": moves(row["changes"])}
    cells |= {f"repair_{name}": repair.get(name) for name in ("status", "cost", "extra_cost")}
    cells |= {"repair_changes": moves(repair.get("changes"))} | {name: row.get(name) for name in _DETAILS}
    return cells | {"certificate": row["certificates"].get("check")}


def _line(cells: Iterable[Any]) -> bytes:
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
