"""A table with one explanation a row, as from CEM's arrays or DiCE's `final_cfs_df`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from surefoot.audit.formats.entry import Entry
from surefoot.features.feature import folded
from surefoot.features.file import FeatureSet
from surefoot.features.points import MISSING, is_bookkeeping
from surefoot.features.tables import read_rows
from surefoot.features.tables.record import Record
from surefoot.features.tables.source import read_records

_NOT_FOUND = re.compile(r"not found|no \w+ found|no counterfactuals?")


def table_entries(path: Path, features: FeatureSet) -> Iterator[Entry]:
    rows, records = read_rows(path, features, path.name), read_records(path, features.names)
    for row, record in zip(rows, records, strict=True):
        named = isinstance(record.cells, dict) and any(key.strip().lower() == "id" for key in record.cells)
        error = None if row.error and _says_not_found(record, features) else row.error
        yield Entry(id=row.id if named else None, point=row.point, error=error, extra=row.extra)


def _says_not_found(record: Record, features: FeatureSet) -> bool:
    """Whether every feature's cell is empty, or says that nothing was found."""
    if isinstance(record.cells, list):
        cells = record.cells
    else:
        names = set(map(folded, features.names))
        own = (lambda key: not is_bookkeeping(key)) if features.unnamed else (lambda key: folded(key) in names)
        cells = [cell for key, cell in record.cells.items() if own(key)]
    words = {folded(str(cell)) for cell in cells if not (isinstance(cell, float) and math.isnan(cell))} - MISSING
    if record.error == "it has no point.":
        return True
    return all(map(_NOT_FOUND.fullmatch, words)) and bool(words or (cells and not record.error))
