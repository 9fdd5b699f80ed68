"""What every format is read into, before any cell is understood."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, TypeVar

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


class Lookahead(Generic[Item]):
    """An iterator that can show what is coming. It reads no further than it is asked to."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = iter(items)
        self._waiting: deque[Item] = deque()

    def __iter__(self) -> Iterator[Item]:
        return self

    def __next__(self) -> Item:
        return self._waiting.popleft() if self._waiting else next(self._items)

    def coming(self) -> Iterator[Item]:
        for position in count():
            if position == len(self._waiting):
                try:
                    self._waiting.append(next(self._items))
                except StopIteration:
                    return
            yield self._waiting[position]

    def skip(self, items: int) -> None:
        for _ in range(items):
            next(self)
