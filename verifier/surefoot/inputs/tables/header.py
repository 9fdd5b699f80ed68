"""Finding the header among a table's first rows, and naming the cells below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, tee
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import folded, shown
from surefoot.inputs.tables.numbers import readings
from surefoot.inputs.tables.record import Record, coming

SEARCHED_ROWS = 50
"""The header must be among this many rows that are not empty."""

_TOTALS = r"(grand |sub-? ?|overall )?(totals?|totale|totaal)( general| général)?|(gesamt|zwischen)(summe|ergebnis)?"
_FIGURES = r"sums?|summe|somme|suma|ergebnis|averages?|avg|mean|median|mittelwert|moyenne|count|std|m(ax|in)imum"
_TOTAL = re.compile(rf"\s*({_TOTALS})[\s:.]*", re.IGNORECASE)
_FIGURE = re.compile(rf"\s*({_TOTALS}|{_FIGURES})[\s:.]*", re.IGNORECASE)


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def filled(cells: Sequence[Any]) -> int:
    return sum(not is_empty(cell) for cell in cells)


def matches(cells: Sequence[Any], wanted: Sequence[str]) -> int:
    """How many of the `wanted` names are among the cells."""
    names = {folded(name) for name in _names(cells)}
    return sum(folded(name) in names for name in wanted)


def likely_header(rows: Sequence[Sequence[Any]]) -> int:
    """The position of the first row that is about as full as most: titles and notes fill few cells."""
    width = usual(filled(row) for row in rows)
    counts = (filled(row[1:]) + 1 if width == 2 else filled(row) for row in rows)  # An index column has no name.
    return next(at for at, count in enumerate(counts) if count >= max(width - 1, min(width, 2)))


def usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _names(cells: Sequence[Any]) -> list[str]:
    names = ["" if cell is None else str(cell).strip().lstrip("\ufeff") for cell in cells]
    if names:
        names[0] = names[0].removeprefix("# ")  # As numpy.savetxt writes a header.
    while names and not names[-1]:
        names.pop()
    return names


def _columns(header: Sequence[Any], wanted: Sequence[str]) -> list[str]:
    """A distinct name for each column."""
    names = _names(header)
    given = [name for name in names if name]
    counted = given == list(map(str, range(len(given))))  # As pandas names columns by default.
    if not given or (all(map(readings, given)) and not counted and not matches(names, wanted)):
        raise InputError("it has no header. Add a first row that names the columns.")
    needed, seen = {folded(name) for name in (*wanted, "id", "delta")}, Counter[str]()
    for position, name in enumerate(names):
        seen[name] += 1
        if not name:
            names[position] = f"Unnamed: {position}"
        elif seen[name] > 1 and (folded(name) in needed or not wanted):
            raise InputError(f"it has two columns named {shown(name)}. Remove or rename one.")
        elif seen[name] > 1:
            names[position] = f"{name} ({seen[name]})"
    return names


def named_records(
    header: Sequence[Any], rows: Iterable[tuple[str, list[Any]]], wanted: Sequence[str], separator: str | None = None
) -> Iterator[Record]:
    """A record for each row, given with its place, but for empty lines and repeats of the header."""
    columns, names = _columns(header, wanted), _names(header)
    ids = [at for at, name in enumerate(columns) if folded(name) == "id"]
    labels = ids + [0] * (folded(columns[0]) not in map(folded, wanted))
    (kept,) = tee((row for row in rows if not _repeats(names, row[1])), 1)
    for place, cells in kept:
        if all(map(is_empty, cells)):
            yield from [Record(place, dict.fromkeys(columns), header=True, blank=True)] * (len(cells) >= len(columns))
            continue
        error = None
        if separator is None:
            cells = cells + [None] * (len(columns) - len(cells))
        if label := _summary(cells, labels, ids, (later for _, later in coming(kept))):
            error = f"{shown(label)} looks like a spreadsheet's summary, not a person. Remove the row, or rename it."
        elif len(cells) < len(columns) or (separator and filled(cells[len(header) :])):
            split = separator == "," and len(cells) > len(columns)
            hint = "Put quotes around numbers and text with commas." if split else "Give one cell for each column."
            error = f"it has {len(cells)} cells, but the header has {len(columns)}. {hint}"
        yield Record(place, dict(zip(columns, cells, strict=False)), error, separator, header=True)


def _repeats(names: list[str], cells: list[Any]) -> bool:
    return bool(cells) and str(cells[0] or "").strip().lstrip("\ufeff") == names[0] and _names(cells) == names


def _summary(cells: list[Any], labels: list[int], ids: list[int], following: Iterable[list[Any]]) -> str | None:
    """The label of a total, or the id of a sum or an average. Those may be names, so they count only at the end."""

    def found(row: list[Any], words: re.Pattern[str], places: list[int]) -> str | None:
        return next((row[at] for at in places if at < len(row) and words.fullmatch(str(row[at]))), None)

    below = filter(filled, islice(following, SEARCHED_ROWS))
    if (label := found(cells, _FIGURE, ids)) and all(found(row, _FIGURE, ids) for row in below):
        return label
    return found(cells, _TOTAL, labels)
