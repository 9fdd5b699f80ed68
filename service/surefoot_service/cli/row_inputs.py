"""From a table of points, and one of their originals, to what each row adds to a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from surefoot.errors import InputError
from surefoot.features.actions import with_limits
from surefoot.features.feature import Point, shown
from surefoot.features.file import FeatureSet
from surefoot.inputs.tables import Row, read_rows
from surefoot.inputs.tables.source import source_name
from surefoot_service.cli.limits import limits_in_row, parse_limits

ROWS_WITHOUT_DELTA = 10_000
"""A table is taken to have no delta column if this many rows have none."""


@dataclass(frozen=True)
class RowInput:
    """The `fields` that one row gives its job, or the `error` that keeps it from being answered."""

    id: int | str
    place: str
    fields: dict[str, Any] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class RowInputs:
    """The tables, and the options that are read row by row. With `needs_delta`, each row brings its own δ.

    With `takes_delta`, it may.
    """

    points: str
    originals: str | None = None
    encoding: str | None = None
    needs_delta: bool = False
    limits: Sequence[str] = ()
    limits_column: str | None = None
    takes_delta: bool = False

    def read(self, features: FeatureSet) -> Iterator[RowInput]:
        """A table that breaks off keeps the rows before the break, and ends with one that holds the error."""
        if self.points == self.originals == "-":
            raise InputError("Only one table can come from standard input. Give --originals as a file.", "originals")
        if (limits := parse_limits(self.limits)) and not features.unnamed:
            with_limits(features, limits)
        starts = None if self.originals is None else _by_id(read_rows(self.originals, features, encoding=self.encoding))
        rows, number = read_rows(self.points, features, encoding=self.encoding), 0
        try:
            for row in _with_deltas(rows) if self.needs_delta else rows:
                number = row.number
                yield self._input(row, starts)
        except InputError as error:
            if not number:
                raise
            yield RowInput(number + 1, source_name(self.points), error=str(error))

    def _input(self, row: Row, starts: dict[str, Row] | None) -> RowInput:
        given = RowInput(row.id, f"{source_name(self.points)}, row {row.number}", {"id": row.id, "point": row.point})
        if error := row.error or ((self.needs_delta or self.takes_delta) and row.delta_error):
            return replace(given, error=error)
        try:
            if starts is not None:
                given.fields["original"] = _original(row, starts.get(str(row.id)))
            if self.needs_delta or (self.takes_delta and row.delta is not None):
                if row.delta is None:
                    raise InputError("delta is empty. Fill it in, or give --delta.")
                given.fields["delta"] = row.delta
            own = [] if self.limits_column is None else limits_in_row(row.extra, self.limits_column)
            if limits := parse_limits([*self.limits, *own]):
                given.fields["limits"] = limits
        except InputError as error:
            return replace(given, error=f"{given.place}: {error}")
        return given


def _with_deltas(rows: Iterator[Row]) -> Iterator[Row]:
    """If the table seems to have no δ, that is said once."""
    head = []
    for row in islice(rows, ROWS_WITHOUT_DELTA):
        head.append(row)
        if row.delta is not None or row.delta_error:
            break
    else:
        if not all(row.error for row in head):
            raise InputError("How much noise? Give --delta, such as --delta 0.02, or add a delta column.", "delta")
    return chain(head, rows)


def _by_id(rows: Iterator[Row]) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows:
        earlier = found.setdefault(str(row.id), row)
        if not earlier.error and earlier.point != row.point:
            clash = f"rows {earlier.number} and {row.number} of the originals share this id, and differ. Keep one."
            found[str(row.id)] = replace(earlier, error=row.error or clash)
    return found


def _original(row: Row, original: Row | None) -> Point | None:
    if original is None:
        raise InputError(f"no original has the id {shown(row.id)}. Give both tables an id column, or neither.")
    if original.error:
        raise InputError(f"its original cannot be used: {original.error}")
    return original.point
