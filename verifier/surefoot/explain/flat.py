"""Results as flat rows: for a data frame, and for the table that a notebook shows."""

import json
from collections.abc import Sequence
from html import escape
from typing import Any

from surefoot.claims.words import number

POINTS = ("point", "counterexample")
SHOWN_ROWS = 20

_UNSHOWN = ("kind", "seconds", "optimality_evidence", "upper_bound_evidence", "alternatives")


def flat_columns(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    """A point becomes a column for each feature, such as `point.age`. Any other list or mapping becomes text."""
    flat = list(map(_flat, rows))
    return {name: _one_type([row.get(name) for row in flat]) for name in {name: None for row in flat for name in row}}


def moves(changes: dict[str, Any] | None) -> list[str]:
    return [f"{name}: {number(move['from'])} to {number(move['to'])}" for name, move in (changes or {}).items()]


def html_table(rows: Sequence[dict[str, Any]], total: int) -> str:
    """The first of `total` rows, without whole points and empty columns. Numbers are in full, as they are proved."""
    columns = {
        name: cells
        for name, cells in flat_columns(rows).items()
        if name.partition(".")[0] not in (*POINTS, *_UNSHOWN) and any(cell not in (None, "") for cell in cells)
    }

    def line(tag: str, cells: Any) -> str:
        texts = ("<br>".join(map(escape, ("" if cell is None else number(cell)).split("; "))) for cell in cells)
        return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"

    body = "".join(line("td", cells) for cells in zip(*columns.values(), strict=True))
    more = f"<p>The first {len(rows)} of {total:,} rows. to_frame() has all.</p>" if total > len(rows) else ""
    return f"<table><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>{more}"


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if name in POINTS:
            flat |= {f"{name}.{feature}": cell for feature, cell in (value or {}).items()}
        elif name in ("radius", "blocking_limit") and value:
            flat |= {f"{name}.{key}": value[key] for key in ("proved", "refuted", "description") if key in value}
        elif name == "changes" or (isinstance(value, list) and all(isinstance(one, str) for one in value)):
            flat[name] = "; ".join(moves(value) if name == "changes" else value)
        else:
            flat[name] = json.dumps(value) if isinstance(value, list | dict) else value
    return flat


def _one_type(cells: list[Any]) -> list[Any]:
    """Polars and Arrow allow no mixed column."""
    kinds = set(map(type, cells)) - {type(None)}
    cast = float if kinds == {int, float} else str
    return cells if len(kinds) < 2 else [None if cell is None else cast(cell) for cell in cells]
