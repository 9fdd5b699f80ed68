"""Opening a table, and telling its format and encoding from its content."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import IO, Any, TypeAlias

from surefoot.errors import InputError
from surefoot.features.tables.delimited import delimited_records
from surefoot.features.tables.json_text import json_records, json_values
from surefoot.features.tables.record import Record
from surefoot.features.tables.workbook import workbook_records

Source: TypeAlias = str | os.PathLike[str] | IO[bytes]
"""A path, "-" for standard input, or an open binary stream."""

_HEAD = 256
_JSON = re.compile(r'\s*(\{\s*["}\']|\[\s*(?:[\[{\]"]|-?[\d.]+\s*,))')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"PAR1": "a Parquet file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF file",
    b"\x93NUMPY": "a NumPy file",
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("surefoot.windows-1252", _as_windows_1252)


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back. Closing it leaves the original open."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._read = getattr(rest, "read1", rest.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def source_name(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if os.fspath(source) == "-" else os.fspath(source)
    return "the table"


def read_records(source: Source, wanted: Sequence[str] = (), blanks: bool = False) -> Iterator[Record]:
    """The table's records. Its header is the first row that has the `wanted` names, or else that looks like one."""
    with _opened(source) as stream:
        yield from (record for record in _records(stream, wanted) if blanks or not record.blank)


def read_json(source: Source) -> Iterator[tuple[str, Any]]:
    """The values of JSON Lines or of a JSON list, each with its place and as it stands; none from another format.

    A line that is not JSON gives an `InputError` for its value.
    """
    with _opened(source) as original:
        head = original.read(_HEAD)
        if _JSON.match(head.decode(_encoding(head), "replace")):
            yield from json_values(_text(io.BufferedReader(_Rejoined(head, original)), _encoding(head)))


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    try:
        if not isinstance(source, str | os.PathLike):
            opened: Any = nullcontext(source)
        else:
            opened = nullcontext(sys.stdin.buffer) if os.fspath(source) == "-" else open(source, "rb")  # noqa: SIM115
        with opened as stream:
            yield stream
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}.") from None


def _records(original: IO[bytes], wanted: Sequence[str]) -> Iterator[Record]:
    head = original.read(_HEAD)
    stream = io.BufferedReader(_Rejoined(head, original))
    if head.startswith(b"PK\x03\x04"):
        return workbook_records(stream, wanted)
    for mark, kind in _OTHER_FORMATS.items():
        if head.startswith(mark):
            raise InputError(f"it is {kind}. Save it as CSV, xlsx or JSON.")
    encoding = _encoding(head)
    start = head.decode(encoding, "replace")
    if len(re.findall(r"[\x00-\x08]", start)) > 2:
        raise InputError("it is not a table. Give CSV, xlsx, JSON or JSON Lines.")
    text = _text(stream, encoding)
    return json_records(text, wanted) if _JSON.match(start) else delimited_records(text, wanted)


def _text(stream: IO[bytes], encoding: str) -> IO[str]:
    return io.TextIOWrapper(stream, encoding, "surefoot.windows-1252" if encoding == "utf-8-sig" else "replace")


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if head[1::2].count(0) > len(head) / 4:
        return "utf-16-le"
    return "utf-16-be" if head[::2].count(0) > len(head) / 4 else "utf-8-sig"
