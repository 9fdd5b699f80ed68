"""Opening a table, and telling its format from its content."""

import io
import os
import re
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any, TypeAlias

from surefoot.errors import InputError
from surefoot.features.text import decoded
from surefoot.inputs.tables.delimited import delimited_records
from surefoot.inputs.tables.frames import PARQUET, parquet_records
from surefoot.inputs.tables.json_text import json_records, json_values
from surefoot.inputs.tables.record import Record
from surefoot.inputs.tables.workbook import workbook_records

Source: TypeAlias = str | os.PathLike[str] | IO[bytes]
"""A path, "-" for standard input, or an open binary stream."""

_HEAD = 256
_ZIP = b"PK\x03\x04"
_JSON = re.compile(r'\s*(\{\s*["}\']|\[\s*(?:[\[{\]"]|-?[\d.]+\s*,))')
_WRAPPED_JSON = re.compile(r'\s*(?:```|//|/\*).*\n\s*(?:\[\s*)?\{\s*"')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF file",
    b"\x93NUMPY": "a NumPy file",
}
ADVICE = "Name its encoding, such as --encoding cp1250, or save it as UTF-8."


class _Joined(io.RawIOBase):
    """Chunks as one stream."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        waiting = self._rest or next(self._chunks, b"")
        data, self._rest = waiting[: len(buffer)], waiting[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if os.fspath(source) == "-" else os.fspath(source)
    return "the table"


def read_records(
    source: Source, wanted: Sequence[str] = (), blanks: bool = False, encoding: str | None = None
) -> Iterator[Record]:
    """The table's records. Its header is the first row that has the `wanted` names, or else that looks like one."""
    with _opened(source) as stream:
        head = stream.read(_HEAD)
        if head.startswith(_ZIP):
            records = workbook_records(_chunks(head, stream), wanted)
        elif head.startswith(PARQUET):
            records = parquet_records(_chunks(head, stream))
        else:
            values, text = _text(head, stream, source_name(source), encoding)
            records = json_records(values, wanted) if values else delimited_records(text, wanted)
        yield from (record for record in records if blanks or not record.blank)


def read_json(source: Source, encoding: str | None = None) -> Generator[tuple[str, Any], None, None]:
    """The values of JSON Lines or of a JSON list, each with its place and as it stands; none from another format.

    A line that is not JSON gives an `InputError` for its value.
    """
    with _opened(source) as stream:
        if not (head := stream.read(_HEAD)).startswith((_ZIP, PARQUET)):
            yield from _text(head, stream, source_name(source), encoding)[0] or ()


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    try:
        if isinstance(source, str | os.PathLike) and os.fspath(source) != "-":
            with open(source, "rb") as stream:
                yield stream
        else:
            yield sys.stdin.buffer if isinstance(source, str | os.PathLike) else source
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}.") from None


def _chunks(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    """As much at a time as has arrived. A chunk that has the start of a letter has the rest of it."""
    read = getattr(stream, "read1", stream.read)
    for chunk in chain([head], iter(lambda: read(io.DEFAULT_BUFFER_SIZE), b"")):
        yield chunk if chunk[-1:].isascii() else chunk + stream.read(4)


def _text(head: bytes, stream: IO[bytes], name: str, encoding: str | None) -> tuple[Iterator[Any] | None, IO[str]]:
    """The values in the text, if it is JSON; and the text."""
    for mark, kind in _OTHER_FORMATS.items():
        if head.startswith(mark):
            raise InputError(f"it is {kind}. Save it as CSV, xlsx, Parquet or JSON.")
    parts = decoded(_chunks(head, stream), name, encoding, ADVICE)
    start = next(parts, "").removeprefix("\ufeff")
    if _WRAPPED_JSON.match(start):
        raise InputError("its first line is a comment or a Markdown fence, which JSON does not allow. Remove those.")
    whole = _Joined(part.encode(errors="replace") for part in chain([start], parts))
    text = io.TextIOWrapper(io.BufferedReader(whole), "utf-8")
    return json_values(start, text) if _JSON.match(start) else None, text
