"""JSON and JSON Lines. A list of rows and JSON Lines stream; the other layouts are read whole."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from typing import IO, Any

from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.features.tables.header import matches, named_records
from surefoot.features.tables.record import MAX_RECORD, Lookahead, Record

_CHUNK = 2**16


class _Repeated(dict[str, Any]):
    """An object that has `key` twice."""

    key: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    repeated = _Repeated(plain)
    repeated.key = next(key for key, _ in pairs if plain.pop(key, repeated) is repeated)
    return repeated


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


class _Scanner:
    """Decodes one value after another, holding little more than one of them."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._buffer = text, ""
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while not (rest := self._buffer.lstrip()) and self._fill():
            pass
        self.advance(len(self._buffer) - len(rest))
        return rest[:1]

    def advance(self, characters: int) -> None:
        self.line += self._buffer.count("\n", 0, characters)
        self._buffer = self._buffer[characters:]

    def skip_line(self) -> None:
        while "\n" not in self._buffer and self._fill():
            pass
        self.advance(self._buffer.find("\n") + 1 or len(self._buffer))

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer)
            except json.JSONDecodeError as error:
                cut_short = "\n" not in self._buffer[error.pos :]
                if not (cut_short and self._fill()):
                    raise InputError(
                        f"it is not valid JSON: {error.msg} on line {self.line + error.lineno - 1}."
                    ) from None
            except (ValueError, RecursionError):
                raise InputError(f"the JSON on line {self.line} nests too deep, or has an overlong number.") from None
            else:
                if end < len(self._buffer) or not self._fill():
                    self.advance(end)
                    return value

    def _fill(self) -> bool:
        if len(self._buffer) > MAX_RECORD:
            raise InputError(f"one JSON value is over the limit of {MAX_RECORD:,} characters. Use JSON Lines.")
        sprawling = len(self._buffer) > _CHUNK or self._buffer.count("\n") > 2  # Double, or decoding takes n² steps.
        more = self._text.read(len(self._buffer)) if sprawling else self._text.readline(_CHUNK)
        self._buffer += more
        return bool(more)


def json_records(text: IO[str], wanted: Sequence[str]) -> Iterator[Record]:
    return _records(json_values(text), wanted)


def json_values(text: IO[str]) -> Iterator[tuple[str, Any]]:
    return _values(_Scanner(text))


def _values(scanner: _Scanner) -> Iterator[tuple[str, Any]]:
    """Each row with its place, or the error in its stead. A broken line of JSON Lines costs that line only."""
    while start := scanner.peek():
        place = f"line {scanner.line}"
        if start == "[":
            yield from _list(scanner)
            continue
        try:
            yield place, scanner.value()
        except InputError as error:
            scanner.skip_line()
            if scanner.peek() == '"':
                raise
            yield place, error


def _list(scanner: _Scanner) -> Iterator[tuple[str, Any]]:
    """The rows in a list; or the list itself, if it is one row of values."""
    place, values = f"line {scanner.line}", []
    scanner.advance(1)
    of_rows = scanner.peek() in "[{"
    for number in count(1):
        if scanner.peek() == "]":
            break
        if of_rows:
            yield f"item {number}", scanner.value()
        else:
            values.append(scanner.value())
        if scanner.peek() not in (",", "]") or len(values) > MAX_RECORD / 16:
            raise InputError(f"it is not valid JSON: expected ',' or ']' on line {scanner.line}.")
        scanner.advance(scanner.peek() == ",")
    scanner.advance(1)
    if values:
        yield place, values


def _records(items: Iterable[tuple[str, Any]], wanted: Sequence[str]) -> Iterator[Record]:
    rows = Lookahead(items)
    for place, row in rows:
        if place in ("line 1", "item 1") and _is_header(row, rows, wanted):
            yield from named_records(
                row, ((at, cells if isinstance(cells, list) else [cells]) for at, cells in rows), wanted
            )
        elif not place.startswith("item") and (table := _unwrapped(row, wanted)) is not None:
            yield from _records(((f"item {number}", inner) for number, inner in enumerate(table, 1)), wanted)
        else:
            yield _record(place, row, wanted)


def _is_header(row: Any, rows: Lookahead[tuple[str, Any]], wanted: Sequence[str]) -> bool:
    """A list of words is a header if it names a feature, or if the next row has more than words."""
    if not _all_words(row):
        return False
    return bool(matches(row, wanted)) or any(not _all_words(following) for _, following in islice(rows.coming(), 1))


def _all_words(row: Any) -> bool:
    return isinstance(row, list) and all(isinstance(cell, str) for cell in row)


def _unwrapped(value: Any, wanted: Sequence[str]) -> Iterable[Any] | None:
    """The rows of an object that is a whole table: pandas' layouts, or a list of rows under some key."""
    if not isinstance(value, dict) or not value:
        return None
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return chain([list(map(str, value["columns"]))], value["data"])
    parts, by_column = list(value.values()), matches(list(value), wanted) > len(wanted) / 2
    if "point" in value and not by_column:
        return None
    lists = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict | list)]
    if len(lists) == 1 and not by_column:
        return lists[0]
    if all(isinstance(part, list) for part in parts):
        if len(set(map(len, parts))) > 1:
            raise InputError("its columns have different lengths.")
        return (dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True))
    if not all(isinstance(part, dict) for part in parts):
        return None
    if not by_column and (matches(list(parts[0]), wanted) or all(key.isdigit() for key in value)):
        return parts
    labels = dict.fromkeys(label for part in parts for label in part)
    return ({name: column.get(label) for name, column in value.items()} for label in labels)


def _record(place: str, row: Any, wanted: Sequence[str]) -> Record:
    if isinstance(row, InputError):
        return Record(place, error=str(row))
    if isinstance(row, _Repeated):
        return Record(place, row, f"it has {shown(row.key)} twice. Remove one.")
    if isinstance(row, dict) and "point" in row and "point" not in wanted and isinstance(row["point"], dict | None):
        kept = {key: row[key] for key in ("id", "delta") if key in row}
        return Record(place, kept | (row["point"] or {}), None if row["point"] else "it has no point.")
    if isinstance(row, dict | list):
        return Record(place, row)
    return Record(place, error=f"expected an object of names and values, but found {shown(row)}.")
