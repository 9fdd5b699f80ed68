"""Reads untrusted JSON in bounded time and memory, and only where every reader would agree on its meaning."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

from surefoot.proof.checker import ProofMalformed

MAX_BYTES = 128 * 2**20
MAX_CONTAINERS = 2_000_000
MAX_VALUES = 4_000_000
"""A parsed value takes up to 30 times the bytes of its text, so their number is limited as well."""

TOO_DEEP = "it is nested far deeper than any certificate"


def read_document(path: Path) -> Any:
    try:
        if path.exists() and not path.is_file():
            raise ProofMalformed("it is not an ordinary file")
        with path.open("rb") as stream:
            size = path.stat().st_size
            _refuse_beyond(size, MAX_BYTES, "bytes")
            return parse_document(stream.read(size + 1))
    except OSError as error:
        raise ProofMalformed(f"it cannot be opened ({error.strerror})") from None


def parse_document(data: bytes) -> Any:
    """The JSON value in `data`. Raises `ProofMalformed` beyond the limits, and for NaN or a repeated key."""
    refuse_oversized(data)
    try:
        return json.loads(data, parse_constant=_refuse_constant, object_pairs_hook=_unique)
    except RecursionError:
        raise ProofMalformed(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ProofMalformed(f"it is not JSON, or is cut short ({error.msg.removesuffix(' at')} at {place})") from None
    except UnicodeDecodeError:
        raise ProofMalformed("it is not JSON text") from None
    except ValueError:
        raise ProofMalformed("it holds a number with thousands of digits") from None


def refuse_oversized(data: bytes) -> None:
    _refuse_beyond(len(data), MAX_BYTES, "bytes")
    _refuse_beyond(data.count(b"[") + data.count(b"{"), MAX_CONTAINERS, "lists and objects")
    _refuse_beyond(data.count(b",") + data.count(b":"), MAX_VALUES, "values")


def _refuse_beyond(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ProofMalformed(f"it is too large: a certificate holds at most {limit:,} {what}")


def _refuse_constant(name: str) -> NoReturn:
    raise ProofMalformed(f"it holds {name}, and every number must be finite")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        raise ProofMalformed(f"it repeats the key {Counter(key for key, _ in pairs).most_common(1)[0][0][:80]!r}")
    return table
