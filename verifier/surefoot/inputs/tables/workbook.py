"""Excel's xlsx."""

import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

from surefoot.errors import InputError
from surefoot.inputs.tables.header import SEARCHED_ROWS, filled, likely_header, matches, named_records
from surefoot.inputs.tables.record import Record

MAX_ROWS = 2**20
MAX_UNPACKED = 2**31
MAX_SHARED_TEXT = 2**27
"""Bytes in any part but a sheet: those parts are held in memory."""


def workbook_records(chunks: Iterable[bytes], wanted: Sequence[str]) -> Iterator[Record]:
    """The records of the visible sheet with the most wanted names; of several, the one that was open when saved."""
    with tempfile.TemporaryFile() as file:
        file.writelines(chunks)
        with closing(_open(file)) as workbook:
            visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            visible.sort(key=lambda sheet: sheet is not workbook.active)
            tops = {sheet: [cells for _, cells in islice(_rows(sheet), SEARCHED_ROWS)] for sheet in visible}
            counts = {sheet: [matches(row, wanted) for row in top] for sheet, top in tops.items() if top}
            if not counts:
                raise InputError("it is empty. Give a header and at least one row.")
            sheet = max(counts, key=lambda sheet: (max(counts[sheet]), filled(tops[sheet][-1]) > 1))
            most = max(counts[sheet])
            position = counts[sheet].index(most) if most > len(wanted) / 2 else likely_header(tops[sheet])
            rows = _rows(sheet, blanks=True)
            header = next(islice((cells for _, cells in rows if filled(cells)), position, None))
            yield from named_records(header, rows, wanted)


@contextmanager
def _damage_reported() -> Iterator[None]:
    """openpyxl lets through whatever its zip and XML readers raise."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"it is not a readable xlsx file ({error}). Save it again as xlsx or CSV.") from None


def _open(file: IO[bytes]) -> Any:
    import openpyxl

    with _damage_reported(), warnings.catch_warnings(action="ignore"):
        parts = zipfile.ZipFile(file).infolist()
        held = sum(part.file_size for part in parts if "worksheets/" not in part.filename)
        if held > MAX_SHARED_TEXT or sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise InputError("it unpacks to more than the limit of 2 GB, or 128 MB of text. Save it as CSV.")
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


def _rows(sheet: Any, blanks: bool = False) -> Iterator[tuple[str, list[Any]]]:
    with _damage_reported():
        sheet.reset_dimensions()  # Some programs state a wrong size.
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > MAX_ROWS:
                raise InputError(f"it goes beyond row {MAX_ROWS:,}, the last that xlsx allows. Save it as CSV.")
            if blanks or filled(cells):
                yield f"row {number} of sheet {sheet.title!r}", list(cells)
