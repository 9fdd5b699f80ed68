"""What every format is read into, before any cell is understood."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import tee
from typing import Any, TypeVar

from surefoot.features.feature import folded

Item = TypeVar("Item")

MAX_RECORD = 16 * 2**20
"""Characters in one line or JSON value."""


@dataclass(frozen=True)
class Record:
    """One row's cells by column name, or as a list where JSON gives no names; or why the row could not be split.

    `place` locates it in the file. `separator` is that of delimited text. With `header`, all records have one set of
    columns, so a missing column is the table's fault and not the row's. A `blank` row has all its cells, and all empty.
    """

    place: str
    cells: dict[str, Any] | list[Any] = field(default_factory=dict)
    error: str | None = None
    separator: str | None = None
    header: bool = False
    blank: bool = False


def coming(items: Iterator[Item]) -> Iterator[Item]:
    """What `items` will give, without using it up. They must come from `itertools.tee`, whose copies share a buffer."""
    return tee(items)[1]


def is_person(record: Record) -> bool:
    """A blank row in a table with ids is mere padding."""
    return not (record.blank and "id" in map(folded, record.cells))
