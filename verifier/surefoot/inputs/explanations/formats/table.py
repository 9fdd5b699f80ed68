"""A table with one explanation a row, as from CEM's arrays or DiCE's `final_cfs_df`."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from surefoot.features import fields
from surefoot.features.feature import folded
from surefoot.features.file import FeatureSet
from surefoot.features.points import MISSING, is_bookkeeping
from surefoot.inputs.explanations.item import EMPTY_ROW, Entry
from surefoot.inputs.tables import read_rows
from surefoot.inputs.tables.header import is_empty
from surefoot.inputs.tables.record import Record
from surefoot.inputs.tables.source import read_records

_NOT_FOUND = re.compile(r"not found|no \w+ found|no counterfactuals?")
_DASHES = frozenset("-–—")


def table_entries(path: Path, features: FeatureSet, applicants: int, encoding: str | None) -> Iterator[Entry]:
    """A row of empty cells is how CARLA says that it found nothing.

    It is mere padding in a table with ids, and in one that has a row for each of the `applicants` without it.
    """
    rows, has_ids = read_rows(path, features, path.name, encoding, blanks=False), False

    @cache
    def is_padded() -> bool:
        records = read_records(path, features.names, False, encoding)
        first = next(records, None)
        return first is None or bool(_id_cells(first)) or 1 + sum(1 for _ in records) == applicants

    for record in _records(path, features, encoding):
        if record.blank:
            yield from [] if is_padded() else [Entry(reason=EMPTY_ROW)]
            continue
        row = next(rows)
        ids, error = _id_cells(record), row.error
        if row.point and all(value is None for value in row.point.values()):
            row, error = replace(row, point=None), "it is empty"  # Even where every value may be missing.
        cells = _feature_cells(record, features) if error else []
        like_units = row.number == 1 and record.header and bool(cells) and all(map(_is_filler, cells + ids))
        if like_units and ids:
            continue  # It is about nobody. Without an id column, it might be about the first applicant.
        if like_units and not all(map(is_empty, cells)):
            error = f"{path.name}, row 1: it holds only dashes. Remove it if it gives units, or else write 'not found'."
        elif error and _says_not_found(record, cells):
            error = None
        blank = all(map(is_empty, ids))
        has_ids = has_ids or not blank
        name, left_out = row.id if ids else None, has_ids and blank and bool(ids)
        yield Entry(id=name, id_left_out=left_out, point=row.point, error=error, extra=row.extra)
    next(rows, None)  # A table without rows is refused here.


def _records(path: Path, features: FeatureSet, encoding: str | None) -> Iterator[Record]:
    with fields.within(path.name):
        yield from read_records(path, features.names, True, encoding)


def _id_cells(record: Record) -> list[Any]:
    cells = record.cells if isinstance(record.cells, dict) else {}
    return [cell for key, cell in cells.items() if key.strip().lower() == "id"]


def _feature_cells(record: Record, features: FeatureSet) -> list[Any]:
    if isinstance(record.cells, list):
        return record.cells
    names = set(map(folded, features.names))
    own = (lambda key: not is_bookkeeping(key)) if features.unnamed else (lambda key: folded(key) in names)
    return [cell for key, cell in record.cells.items() if own(key)]


def _is_filler(cell: Any) -> bool:
    return is_empty(cell) or set(str(cell).strip()) <= _DASHES


def _says_not_found(record: Record, cells: list[Any]) -> bool:
    """Whether every feature's cell is empty, or says that nothing was found."""
    words = {folded(str(cell)) for cell in cells if not (isinstance(cell, float) and math.isnan(cell))} - MISSING
    if record.error == "it has no point.":
        return True
    return all(map(_NOT_FOUND.fullmatch, words)) and bool(words or (cells and not record.error))
