"""Data frames of any library that Narwhals knows, and Parquet files."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from surefoot.errors import InputError
from surefoot.inputs.tables.record import Record

PARQUET = b"PAR1\x15"
"""The format's mark and the start of a page, which tells it from a table whose first column is named PAR1."""

BATCH_ROWS = 1024


def is_frame(given: Any) -> bool:
    """Narwhals is only loaded for what might be one."""
    if not hasattr(type(given), "columns"):
        return False
    import narwhals as nw

    return isinstance(_wrapped(given), nw.DataFrame | nw.LazyFrame)


def opened_frame(given: Any) -> Any:
    """The Narwhals frame, with all its rows at hand."""
    frame = _wrapped(given)
    return frame.collect() if hasattr(frame, "collect") else frame


def _wrapped(given: Any) -> Any:
    import narwhals as nw

    try:
        return nw.from_native(given, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError("The frame has two columns of the same name. Remove or rename one.", "point") from None


def frame_rows(frame: Any) -> Iterator[tuple[int | str, dict[Any, Any] | list[Any]]]:
    """Each row's id and cells, which are a list if no column has a name.

    The id is that in the column `id`, else the row's label in a pandas index, else its number.
    """
    import narwhals as nw

    index, named = nw.maybe_get_index(frame), any(isinstance(name, str) for name in frame.columns)
    labels, names = count(1) if index is None else iter(index), frame.columns
    for start in range(0, len(frame), BATCH_ROWS):
        columns = [_cells(column) for column in frame[start : start + BATCH_ROWS].iter_columns()]
        for values, label in zip(zip(*columns, strict=True), labels, strict=False):
            cells = dict(zip(names, values, strict=True)) if named else list(values)
            yield plain_id(label if isinstance(cells, list) or cells.get("id") is None else cells["id"]), cells


def _cells(column: Any) -> list[Any]:
    """Each library has its own marks for no value."""
    values, empty = column.to_list(), column.is_null()
    return (
        [None if gap else value for value, gap in zip(values, empty.to_list(), strict=True)] if empty.any() else values
    )


def id_of(given: Any) -> int | str:
    """The `id` of a mapping or a pandas row; else the label that the row had in its frame's index."""
    if hasattr(type(given), "columns"):
        return 1
    name = given.get("id") if hasattr(given, "get") else getattr(given, "id", getattr(given, "Index", None))
    name = given.name if name is None and hasattr(given, "iloc") else name
    return 1 if name is None else plain_id(name)


def plain_id(name: Any) -> int | str:
    name = name.item() if hasattr(name, "item") else name
    return int(name) if isinstance(name, int) or (isinstance(name, float) and name.is_integer()) else str(name)


def parquet_records(chunks: Iterable[bytes]) -> Iterator[Record]:
    """An index that pandas saved stands in for a missing id column. Its footer comes last, so it is read from disk."""
    import pyarrow.parquet

    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        try:
            table = pyarrow.parquet.ParquetFile(file)
            names, index = table.schema_arrow.names, (table.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            if len(set(names)) < len(names):
                raise ValueError("two columns have the same name")
            label = index[0] if len(index) == 1 and index[0] in names and "id" not in map(str.lower, names) else None
            rows = (row for batch in table.iter_batches(BATCH_ROWS) for row in batch.to_pylist())
            for number, cells in enumerate(rows, 1):
                if label:
                    cells["id"] = cells.pop(label) if label.startswith("__index_level_") else cells[label]
                yield Record(f"record {number}", cells, header=True)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise InputError(f"it is not a readable Parquet file ({error}). Save it again.") from None
