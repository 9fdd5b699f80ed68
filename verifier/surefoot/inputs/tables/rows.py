"""From records to points."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice, tee
from typing import Any

from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.feature import Feature, Point, Value, folded, shown
from surefoot.features.file import FeatureSet
from surefoot.features.points import find_columns, named_after, read_point, read_value
from surefoot.inputs.tables.header import is_empty
from surefoot.inputs.tables.numbers import NumberReader
from surefoot.inputs.tables.record import Record, coming, is_person
from surefoot.inputs.tables.source import Source, read_records, source_name

NEARBY_CELLS = 20_000
"""How far to read ahead for a cell that shows the table's decimal mark."""

_DELTA = Feature("delta", range=(0.0, 100.0))


@dataclass(frozen=True)
class Row:
    """One row: its `point`, or the `error` that says why there is none.

    `number` counts the rows that are not empty, from 1, and stands in for a missing `id`. A `delta` cell that cannot
    be used gives a `delta_error`, which matters only to a caller that needs the column. `extra` holds the columns that
    are not features, the id or delta.
    """

    number: int
    id: int | str
    point: Point | None = None
    error: str | None = None
    delta: float | None = None
    delta_error: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


def read_rows(
    source: Source, features: FeatureSet, name: str | None = None, encoding: str | None = None, blanks: bool = True
) -> Iterator[Row]:
    """The rows of a table, one at a time. A fault of the whole table raises InputError; a bad row costs that row.

    Where the features' names are placeholders, the points carry the table's names: see `points.named_after`.
    With `blanks`, a row of empty cells is a person if every value may be missing and the table has no ids.
    """
    name = name or source_name(source)
    with fields.within(name):
        blanks = blanks and all(feature.filler is not None for feature in features.features)
        (records,) = tee(filter(is_person, read_records(source, features.names, blanks, encoding)), 1)
        reader, number = _RowReader(features, records, name), 0
        for number, record in enumerate(records, 1):
            yield reader.row(number, record)
        if not number:
            raise InputError("it has no rows. Give a header and at least one row.")


class _RowReader:
    def __init__(self, features: FeatureSet, records: Iterator[Record], name: str) -> None:
        self._features, self._records, self._name = features, records, name
        self._numbers, self._record = NumberReader(self._nearby), Record("")
        self._columns: tuple[str, ...] | None = None
        self._read: dict[str, Feature] = {}

    def row(self, number: int, record: Record) -> Row:
        self._record, cells = record, record.cells
        row, place = Row(number, _id(record, number)), f"{self._name}, row {number} ({record.place})"
        if record.header and not record.error:
            self._lay_out(cells)
        try:
            if record.error:
                raise InputError(record.error)
            if isinstance(cells, list):
                return replace(row, point=read_point(self._features, cells))
            self._lay_out(cells)
            row = replace(row, extra={column: _plain(cells[column]) for column in self._extra})
            try:
                row = replace(row, delta=self._delta(cells))
            except InputError as error:
                row = replace(row, delta_error=f"{place}: {error}")
            return replace(row, point={one.name: self._value(one, at, cells[at]) for at, one in self._read.items()})
        except InputError as error:
            return replace(row, error=f"{place}: {error}")

    def _lay_out(self, cells: Any) -> None:
        """Work out which column is what."""
        if tuple(cells) != self._columns:
            named = named_after(self._features, cells)
            self._read, self._columns = dict(zip(find_columns(named, cells), named.features, strict=True)), tuple(cells)
            self._deltas = [column for column in cells if column not in self._read and folded(column) == "delta"][:1]
            self._extra = [one for one in cells if one not in self._read and folded(one) not in ("id", "delta")]

    def _value(self, feature: Feature, column: str, cell: Any) -> Value:
        if feature.is_number or (isinstance(feature.values[0], int) and cell not in feature.values):
            cell = self._numbers.read(feature, column, cell, self._record.separator)
        return read_value(feature, cell)

    def _delta(self, cells: dict[str, Any]) -> float | None:
        if not self._deltas or is_empty(cell := cells[self._deltas[0]]):
            return None
        if (delta := _DELTA.number(self._value(_DELTA, self._deltas[0], cell))) < 0:
            raise InputError(f"delta must be 0 or more, not {shown(delta)}.", "delta")
        return delta

    def _nearby(self) -> Iterator[tuple[str, Any]]:
        columns = [column for column, feature in self._read.items() if feature.is_number] + self._deltas
        ahead = islice(coming(self._records), NEARBY_CELLS // len(self._columns or "1"))
        for record in chain([self._record], ahead):
            if isinstance(record.cells, dict) and not record.error:
                yield from ((column, record.cells.get(column)) for column in columns)


def _id(record: Record, number: int) -> int | str:
    """The id as given. Whole numbers become ints, but 007 stays 007, and text in JSON stays text."""
    if isinstance(record.cells, list):
        return number
    keys = ["id"] if "id" in record.cells else [key for key in record.cells if key.strip().lower() == "id"]
    given = _plain(record.cells[keys[0]]) if keys else None
    if is_empty(given):
        return number
    if isinstance(given, float) and given.is_integer():
        return int(given)
    if isinstance(given, str) and record.header and re.fullmatch(r"(0|-?[1-9][0-9]{0,14})(\.0)?", given):
        return int(given.removesuffix(".0"))
    return given if type(given) is int else str(given)


def _plain(cell: Any) -> Any:
    """A cell that JSON can hold."""
    if isinstance(cell, float) and not math.isfinite(cell):
        return None
    return cell if isinstance(cell, int | float | list | dict | None) else str(cell).strip()
