"""From a table of points, and one of their originals, to the work that each row asks for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import Point, shown
from surefoot.features.file import FeatureSet
from surefoot.features.tables import Row, read_rows
from surefoot.features.tables.source import source_name

ROWS_WITHOUT_DELTA = 10_000


@dataclass(frozen=True)
class Task:
    """One row, or the `error` that keeps it from being answered. `place` names it in messages."""

    id: int | str
    place: str
    point: Point = field(default_factory=dict)
    original: Point | None = None
    delta: float | None = None
    delta_error: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None

    def failed(self, error: object) -> Task:
        return replace(self, error=self.error or f"{self.place}: {error}")


def with_deltas(tasks: Iterator[Task], delta: float | None) -> Iterator[Task]:
    """The tasks at `delta`, or else each at that of its own row. If the table seems to have none, that is said once."""
    if delta is not None:
        yield from (replace(task, delta=delta) for task in tasks)
        return
    head = []
    for task in islice(tasks, ROWS_WITHOUT_DELTA):
        head.append(task)
        if task.delta is not None or task.delta_error:
            break
    else:
        if not all(task.error for task in head):
            raise InputError("How much noise? Give --delta, such as --delta 0.02, or add a delta column.", "delta")
    for task in chain(head, tasks):
        if task.delta_error:
            yield replace(task, error=task.error or task.delta_error)
        else:
            yield task.failed("delta is empty. Fill it in, or give --delta.") if task.delta is None else task


def read_tasks(points: str, originals: str | None, features: FeatureSet, encoding: str | None = None) -> Iterator[Task]:
    """A table that breaks off keeps the rows before the break, and ends with a task that holds the error."""
    if points == originals == "-":
        raise InputError("Only one table can come from standard input. Give --originals as a file.", "originals")
    starts = None if originals is None else _by_id(read_rows(originals, features, encoding=encoding))
    number = 0
    try:
        for row in read_rows(points, features, encoding=encoding):
            number = row.number
            place = f"{source_name(points)}, row {number}"
            task = Task(row.id, place, row.point or {}, None, row.delta, row.delta_error, row.extra, row.error)
            yield task if starts is None else _with_original(task, starts.get(str(row.id)))
    except InputError as error:
        if not number:
            raise
        yield Task(number + 1, source_name(points), error=str(error))


def _by_id(rows: Iterator[Row]) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows:
        earlier = found.setdefault(str(row.id), row)
        if not earlier.error and earlier.point != row.point:
            clash = f"rows {earlier.number} and {row.number} of the originals share this id, and differ. Keep one."
            found[str(row.id)] = replace(earlier, error=row.error or clash)
    return found


def _with_original(task: Task, original: Row | None) -> Task:
    if original is None:
        return task.failed(f"no original has the id {shown(task.id)}. Give both tables an id column, or neither.")
    if original.error:
        return task.failed(f"its original cannot be used: {original.error}")
    return replace(task, original=original.point)
