"""One pass over a table, in bounded memory."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, tee
from typing import Any

import numpy as np

from surefoot.errors import InputError
from surefoot.features.feature import Feature, folded
from surefoot.features.points import MISSING
from surefoot.graph.layers import Floats
from surefoot.inputs.tables.numbers import NumberReader
from surefoot.inputs.tables.record import Record, coming, is_person
from surefoot.inputs.tables.source import Source, read_records

SAMPLE_CELLS = 400_000
MAX_WORDS = 1000
KEPT_AT_EACH_END = 16
_unbounded = lru_cache(maxsize=4096)(Feature)


@dataclass
class Summary:
    """What one column holds. `ends` counts its smallest and largest numbers, where codes would be."""

    name: str
    numbers: int = 0
    texts: int = 0
    blanks: int = 0
    whole: bool = True
    ends: Counter[float] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)
    example_text: str = ""

    @property
    def is_numeric(self) -> bool:
        """A few stray words do not make a column of numbers a category."""
        return self.numbers > 0 and self.texts <= 0.05 * self.numbers

    def add(self, cell: Any, number: float | None) -> None:
        word = "" if cell is None else str(cell).strip()
        if word and (word in self.words or len(self.words) <= MAX_WORDS):
            self.words[word] += 1
        if number is not None:
            self.numbers += 1
            self.whole = self.whole and number.is_integer()
            self.ends[number] += 1
            if len(self.ends) > 8 * KEPT_AT_EACH_END:
                for middling in sorted(self.ends)[KEPT_AT_EACH_END:-KEPT_AT_EACH_END]:
                    del self.ends[middling]
        elif folded(word) in MISSING:
            self.blanks += 1
        else:
            self.texts += 1
            self.example_text = word


@dataclass
class Survey:
    """`sample` is an even draw of the rows, with their numbers read."""

    rows: int = 0
    columns: dict[str, Summary] = field(default_factory=dict)
    sample: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def numbers(self, name: str, codes: Sequence[float] = ()) -> Floats:
        """A column of the sample, with NaN for a code and for whatever is no number."""
        cells = np.array([cell if type(cell := row.get(name)) is float else np.nan for row in self.sample])
        return np.where(np.isin(cells, codes), np.nan, cells)


def survey(source: Source, wanted: Sequence[str], encoding: str | None = None, blanks: bool = False) -> Survey:
    """With `blanks`, a row of empty cells counts as a person, unless it lacks an id as well."""
    table, draw, skipped = Survey(), random.Random(0), 0
    (records,) = tee(filter(is_person, read_records(source, wanted, blanks, encoding)), 1)
    first_fault = ""
    reader = NumberReader(lambda: (pair for one in islice(coming(records), 1000) for pair in _named(one).items()))
    for record in records:
        try:
            row = _read(record, reader)
        except InputError as error:
            skipped, first_fault = skipped + 1, first_fault or f"{record.place}: {error}"
            continue
        for name, (cell, number) in row.items():
            if name not in table.columns:
                table.columns[name] = Summary(name)
            table.columns[name].add(cell, number)
        table.rows += 1
        kept = {name: cell if number is None else number for name, (cell, number) in row.items()}
        if len(table.sample) * len(row) < SAMPLE_CELLS:
            table.sample.append(kept)
        elif (slot := draw.randrange(table.rows)) < len(table.sample):
            table.sample[slot] = kept
    if not table.rows:
        raise InputError(first_fault or "it has no rows. Give a header and some of the model's training data.")
    if skipped:
        table.warnings.append(f"{skipped:,} rows could not be read. The first is {first_fault}")
    return table


def _named(record: Record) -> dict[str, Any]:
    return record.cells if isinstance(record.cells, dict) else {f"x{at}": cell for at, cell in enumerate(record.cells)}


def _read(record: Record, reader: NumberReader) -> dict[str, tuple[Any, float | None]]:
    """Each cell, with its number if it is a finite one."""
    if record.error:
        raise InputError(record.error)
    row: dict[str, tuple[Any, float | None]] = {}
    for name, cell in _named(record).items():
        value = reader.read(_unbounded(name), name, cell, record.separator) if isinstance(cell, str) else cell
        usable = isinstance(value, int | float) and abs(value) < 1e29
        row[name] = (None if isinstance(cell, float) and math.isnan(cell) else cell, float(value) if usable else None)
    return row
