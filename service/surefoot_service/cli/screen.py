"""Results on standard output as they come, with a progress bar on standard error if that is a terminal."""

import json
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from surefoot.errors import printable
from surefoot_service.cli.common import Status

COLOURS = {Status.OK: "green", Status.REFUTED: "red", Status.BAD_INPUT: "bold red", Status.UNKNOWN: "yellow"}
NARROWEST_DETAILS = 30


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means "refuted".


class Screen:
    """Nothing given to it is read as markup, and its control characters are escaped."""

    def __init__(self) -> None:
        self._out, self._errors = _Console(), _Console(stderr=True)
        self._bar: Any = None

    @property
    def width(self) -> int | None:
        """None for a file or a pipe, where lines are never wrapped."""
        return self._out.width if sys.stdout.isatty() else None

    def say(self, *parts: str | tuple[str, str]) -> None:
        """One line on standard output, from texts and (text, style) pairs."""
        pairs = [(part, "") if isinstance(part, str) else part for part in parts]
        line = Text.assemble(*((printable(text), style) for text, style in pairs))
        line.rstrip()
        (self._errors if self._bar and sys.stdout.isatty() else self._out).print(line, soft_wrap=True)

    def say_json(self, row: Mapping[str, Any]) -> None:
        show = self.say if self._bar and sys.stdout.isatty() else partial(print, flush=True)
        show(json.dumps(row, allow_nan=False))

    def say_tally(self, tally: Counter[str]) -> None:
        counts = ", ".join(f"{count} {word}" for word, count in tally.most_common())
        self.say()
        self.say((f"{tally.total()} in all: {counts}.", "bold"))

    def note(self, text: str, style: str = "") -> None:
        """One line on standard error."""
        self._errors.print(Text(printable(text), style), soft_wrap=True)

    @contextmanager
    def progress(self, description: str, total: int | None) -> Iterator[None]:
        if not sys.stderr.isatty():
            yield
            return
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=self._errors, transient=True, redirect_stdout=False) as bar:
            bar.add_task(description, total=total)
            self._bar = bar
            try:
                yield
            finally:
                self._bar = None

    def advance(self) -> None:
        if self._bar:
            self._bar.advance(self._bar.task_ids[0])


@dataclass(frozen=True)
class Entry:
    """A row of a `Table`: its short cells, of which the first takes the status's colour, and lines of details."""

    status: Status
    cells: Sequence[str]
    details: Sequence[str] = ()


class Table:
    """A table that prints each row when it arrives. `columns` maps the headings to their least widths."""

    def __init__(self, screen: Screen, id_width: int, columns: Mapping[str, int]) -> None:
        self._screen = screen
        self._headings: list[str] = ["id", *columns]
        self._widths = [max(id_width, 2), *(max(width, len(heading)) for heading, width in columns.items())]

    def add(self, name: object, entry: Entry) -> None:
        if self._headings:
            self._screen.say(*((cell, "bold") for cell in self._padded(self._headings)))
            self._headings = []
        first, second, *rest = self._padded([str(name), *entry.cells])
        indent = sum(self._widths) + 2 * len(self._widths)
        lines = [line for detail in entry.details for line in self._wrapped(detail, indent)]
        self._screen.say(first, (second, COLOURS[entry.status]), *rest, *lines[:1])
        for line in lines[1:]:
            self._screen.say(" " * indent, line)

    def _padded(self, cells: Sequence[str]) -> list[str]:
        texts = [printable(cell) for cell in cells] + [""] * (len(self._widths) - len(cells))
        return [
            text + " " * max(width + 2 - cell_len(text), 2) for text, width in zip(texts, self._widths, strict=True)
        ]

    def _wrapped(self, text: str, indent: int) -> list[str]:
        if self._screen.width is None or self._screen.width - indent < NARROWEST_DETAILS:
            return [text]
        return textwrap.wrap(printable(text), self._screen.width - indent, subsequent_indent="  ")
