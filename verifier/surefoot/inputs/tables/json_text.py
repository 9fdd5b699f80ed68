"""JSON and JSON Lines. A list of rows and JSON Lines stream; the other layouts are read whole."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, tee
from typing import IO, Any

import json_stream
from json_stream.base import StreamingJSONList, StreamingJSONObject
from json_stream.tokenizer import TokenType, tokenize

from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.inputs.tables.header import matches, named_records
from surefoot.inputs.tables.record import MAX_RECORD, Record, coming

_LIST_OF_ROWS = re.compile(r"\s*\[\s*[\[\]{]")
_NOT_SPACE = re.compile(r"\S")
_EXTREME = "nests too deep, or has an overlong number."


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


def json_values(start: str, text: IO[str]) -> Iterator[tuple[str, Any]]:
    """Each row with its place, or the error in its stead. `start` is a copy of the text's first characters."""
    if _LIST_OF_ROWS.match(start):
        yield from _streamed(text)
        return
    for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD), ""), 1):
        values = list(_parsed(line, number))
        if number == 1 and (not values or isinstance(values[-1][1], InputError)):  # So it is not JSON Lines.
            yield from _parsed(line + text.read(MAX_RECORD), number)
        else:
            yield from values


def _parsed(text: str, line: int) -> Iterator[tuple[str, Any]]:
    """The values in text that begins on `line`. After a broken one, each further line is taken on its own."""
    if len(text) >= MAX_RECORD:
        raise InputError(f"one JSON value is over the limit of {MAX_RECORD:,} characters. Use JSON Lines.")
    start = end = 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = line + text[start : error.pos].rstrip().count("\n")
            fault = InputError(f"it is not valid JSON: {error.msg} on line {at}.")
        except (ValueError, RecursionError):
            fault = InputError(f"the JSON on line {line} {_EXTREME}")
        else:
            yield f"line {line}", value
            continue
        if (rest := text[start:].partition("\n")[2]).lstrip().startswith('"'):  # A key: the broken value goes on.
            raise fault
        yield f"line {line}", fault
        for number, later in enumerate(io.StringIO(rest), line + 1):
            yield from _parsed(later, number)
        return


def _tokens(text: IO[str], **options: Any) -> Iterator[Any]:
    """Without a comma at the end of a list. The tokenizer is the one in Python: the compiled one swallows Ctrl-C."""
    (tokens,) = tee(tokenize(text, **options), 1)
    for token in tokens:
        if token != (TokenType.OPERATOR, ",") or next(coming(tokens), None) != (TokenType.OPERATOR, "]"):
            yield token


def _streamed(text: IO[str]) -> Iterator[tuple[str, Any]]:
    def whole(value: Any) -> Any:
        if isinstance(value, StreamingJSONObject):
            return _object([(key, whole(inner)) for key, inner in value.items()])
        return [whole(inner) for inner in value] if isinstance(value, StreamingJSONList) else value

    number = 0
    try:
        for rows in json_stream.load_many(text, tokenizer=_tokens):
            for row in rows if isinstance(rows, StreamingJSONList) else [rows]:
                yield f"item {number + 1}", whole(row)
                number += 1
    except RecursionError:
        raise InputError(f"the JSON in item {number + 1} {_EXTREME}") from None
    except InputError:
        raise
    except (ValueError, RuntimeError) as error:
        raise InputError(f"it is not valid JSON: {error}, in item {number + 1}.") from None


def json_records(items: Iterable[tuple[str, Any]], wanted: Sequence[str]) -> Iterator[Record]:
    (rows,) = tee(items, 1)
    for place, row in rows:
        if place in ("line 1", "item 1") and _is_header(row, rows, wanted):
            lists = ((at, cells if isinstance(cells, list) else [cells]) for at, cells in rows)
            yield from named_records(row, lists, wanted)
        elif not place.startswith("item") and (table := _unwrapped(row, wanted)) is not None:
            yield from json_records(((f"item {number}", inner) for number, inner in enumerate(table, 1)), wanted)
        else:
            yield _record(place, row, wanted)


def _is_header(row: Any, rows: Iterator[tuple[str, Any]], wanted: Sequence[str]) -> bool:
    """A list of words is a header if it names a feature, or if the next row has more than words."""
    return _all_words(row) and bool(matches(row, wanted) or not _all_words(next(coming(rows), ("", []))[1]))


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
