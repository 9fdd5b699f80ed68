"""results.csv: the rows for a spreadsheet."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from surefoot.explain.flat import moves
from surefoot.inputs.explanations.item import Json

_PLAIN = ("row", "id", "group", "kind", "target", "delta", "outcome", "verdict", "evidence")
_CHECKS = ("valid", "valid_rounded", "valid_within_limits", "feasible", "reachable", "same_for_everyone", "shared_by")
_DETAILS = ("causes", "problems", "obstacles", "reason", "error", "seconds")

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")  # noqa: RUF001
_LONGEST_CELL = 32_000


def sheet(kind: str, rows: Iterable[Json]) -> Iterator[bytes]:
    """The byte order mark makes Excel read UTF-8."""
    for place, cells in enumerate(map(_COLUMNS[kind], rows)):
        yield (b"" if place else "\ufeff".encode() + _line(cells)) + _line(cells.values())


def _audit(row: Json) -> Json:
    bracket, repair = row["radius"] or {}, row["repair"] or {}
    cells = {name: row.get(name) for name in (*_PLAIN, *_CHECKS)}
    cells |= {f"radius_{name}": bracket.get(name) for name in ("proved", "refuted")}
    cells |= {"cost": row["cost"], "changes": moves(row["changes"])}
    cells |= {f"repair_{name}": repair.get(name) for name in ("status", "cost", "extra_cost")}
    cells |= {"repair_changes": moves(repair.get("changes"))} | {name: row.get(name) for name in _DETAILS}
    return cells | {"certificate": row["certificates"].get("check")}


def _portfolio(row: Json) -> Json:
    cells = _person(row, "decision", "depends_on_protected", "cost", "cost_lower_bound", "evidence", "reason")
    cells |= {
        "changes": moves(row.get("changes")),
        "blocking_limit": (row.get("blocking_limit") or {}).get("description"),
    }
    return cells | {
        "later": [str(one).lower() for one in row.get("later") or ()],
        "certificate": row["certificates"].get("plan"),
    }


def _person(row: Json, *names: str) -> Json:
    groups = {f"by {column}": value for column, value in row["groups"].items()}
    return (
        {"row": row["row"], "id": row["id"]} | groups | {name: row.get(name) for name in ("outcome", *names, "error")}
    )


_COLUMNS: dict[str, Callable[[Json], Json]] = {
    "audit": _audit,
    "portfolio": _portfolio,
    "comparison": lambda row: _person(row, "old", "new", "holds"),
}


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
