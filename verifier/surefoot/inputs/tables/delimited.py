"""CSV and its relatives."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice, tee
from typing import IO

from surefoot.errors import InputError
from surefoot.inputs.tables.header import SEARCHED_ROWS, filled, likely_header, matches, named_records, usual
from surefoot.inputs.tables.record import MAX_RECORD, Record, coming

SEPARATORS = "\t;|, "
"""In order of preference: commas and spaces also occur inside the cells of other tables."""

MAX_CELL_LINES = 100
_FILLING = SEPARATORS + '\n"\x1a'

_Lines = Iterator[tuple[int, str]]


def delimited_records(text: IO[str], wanted: Sequence[str]) -> Iterator[Record]:
    (lines,) = tee(_lines(text), 1)
    position, separator = _find_header(lines, wanted)
    header = _cells(next(islice(lines, position, None))[1], lines, separator)
    if _has_unnamed_index(lines, separator, len(header)):
        header.insert(0, "")
    yield from named_records(header, _rows(lines, separator, len(header)), wanted, separator)


def _lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD), ""), 1):
        if len(line) == MAX_RECORD:
            raise InputError(f"line {number} is longer than the limit of {MAX_RECORD:,} characters.")
        if line.strip(" \n\x1a"):
            yield number, line


def _written(lines: _Lines) -> Iterator[tuple[int, str]]:
    """The coming lines that hold more than separators, with their positions."""
    return ((at, line) for at, (_, line) in enumerate(coming(lines)) if line.strip(_FILLING))


def _find_header(lines: _Lines, wanted: Sequence[str]) -> tuple[int, str]:
    """The header's position and the separator: those that show the most wanted names, or else the evenest table."""
    best, found, seen = (0, ","), 0, {}
    for position, line in islice(_written(lines), SEARCHED_ROWS):
        seen[position] = line
        for separator in [separator for separator in SEPARATORS if separator in line] if len(wanted) > 1 else "":
            if (count := matches(_split(line, separator), wanted)) > found:
                best, found = (position, separator), count
        if found == len(wanted) > 0:
            break
    if not seen:
        raise InputError("it is empty. Give a header and at least one row.")
    if found > len(wanted) / 2:
        return best
    tops = list(seen.values())
    separator = max(SEPARATORS, key=lambda separator: _evenness(tops, separator))
    if not _evenness(tops, separator)[0] or matches(tops[:1], wanted):
        separator = ";"
    rows = [_split(line, separator) for line in tops]
    complete = (at for at, row in enumerate(rows) if wanted and matches(row, wanted) == len(wanted))
    return list(seen)[next(complete, likely_header(rows))], separator


def _evenness(lines: list[str], separator: str) -> tuple[bool, bool, int]:
    widths = [len(_split(line, separator)) for line in lines]
    splits = usual(widths) > 1
    return splits, splits and separator != " ", widths.count(usual(widths))


def _split(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line.rstrip("\n")
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return line.split(separator)


def _cells(line: str, lines: _Lines, separator: str, width: int | None = None) -> list[str]:
    """Split a line, with those that follow if a quoted cell runs on. A stray quote spoils its own line only."""
    if line.count('"') % 2:
        following = (text for _, text in islice(coming(lines), MAX_CELL_LINES))
        reader = csv.reader(chain([line], following), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            return _split(line, separator)
        if width in (None, len(cells)):
            list(islice(lines, reader.line_num - 1))
            return cells
    return _split(line, separator)


def _has_unnamed_index(lines: _Lines, separator: str, width: int) -> bool:
    """Whether the rows start with a count that the header has no cell for, as R writes them."""
    counts = []
    for _, line in islice(_written(lines), 3):
        cells = _split(line, separator)
        if len(cells) != width + 1 or not cells[-1].strip():
            return False
        counts.append(cells[0].strip())
    return counts in (["0", "1", "2"], ["1", "2", "3"])


def _rows(lines: _Lines, separator: str, width: int) -> Iterator[tuple[str, list[str]]]:
    for number, line in lines:
        cells = _cells(line, lines, separator, width) if line.strip(_FILLING) else [""] * (line.count(separator) + 1)
        if not (line.startswith("#") and filled(cells) == 1 < width):
            yield f"line {number}", cells
