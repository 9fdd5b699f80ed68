"""Reads a finished folder's manifest and rows as what they are to a verifier: text that anyone may have edited."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from surefoot.choices import Kind
from surefoot.claims.claim import Amount
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import MANIFEST
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.document import MAX_BYTES, parse_document, read_document
from surefoot.records.manifest import FORMAT, OUTCOMES_START, VERSION, upgraded


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class _File(_Strict):
    name: str
    sha256: str


class _Input(_File):
    warning: str | None = None


class _Model(_File):
    external: dict[str, str]


class _Head(_Strict):
    """What the manifest of every kind of record has."""

    format: str
    version: int
    kind: str
    model: _Model
    noise: Literal["all", "changed"]
    engine: str
    solver: str
    timeout: float | None
    threshold: float | None
    features: dict[str, Any]
    created: str
    versions: dict[str, str]
    drawn_by: str | None
    files: dict[Literal["results.jsonl", "results.csv", "report.html"], str]
    summary: dict[str, Any]


class _AuditInputs(_Strict):
    explanations: _Input
    originals: _Input | None = None
    scaler: _Input | None = None
    features: _Input | None = None


class _AuditHead(_Head):
    inputs: _AuditInputs
    delta: Amount
    explanation_kind: Kind | None
    repair: bool
    by: str | None
    target: str | None
    tolerance: float
    trust_units: bool


class _Other(_Model):
    features: dict[str, Any]


class _PeopleHead(_Head):
    """A record with a row for each applicant."""

    inputs: dict[Literal["points", "features", "like"], _Input]
    others: list[_Other]
    by: list[str]
    target: str


class _PortfolioHead(_PeopleHead):
    delta: Amount
    deltas: list[Amount]
    sample: Annotated[int, Field(ge=0)] | None
    optimal: bool
    like: bool
    within: float | None
    max_changes: int | None
    drift: Amount


class _ComparisonHead(_PeopleHead):
    others: Annotated[list[_Other], Field(min_length=1, max_length=1)]
    delta: Amount | None


_HEADS: dict[str, type[_Head]] = {"audit": _AuditHead, "portfolio": _PortfolioHead, "comparison": _ComparisonHead}


def read_manifest(folder: Path) -> tuple[Json, Iterator[Any]]:
    """All but the outcomes, and then those. Raises `ProofMalformed`, and so may the iterator."""
    path = folder / MANIFEST
    if (streamed := _streamed(path)) is None:
        head = read_document(path)
        outcomes = head.pop("outcomes", None) if isinstance(head, dict) else None
        streamed = head, iter(outcomes if isinstance(outcomes, list) else ())
    return _validated(streamed[0]), streamed[1]


def lines(path: Path) -> Iterator[bytes]:
    """A line that is too long to be parsed comes in pieces."""
    if path.is_file():
        with path.open("rb") as stream:
            yield from iter(partial(stream.readline, MAX_BYTES + 1), b"")


def _streamed(path: Path) -> tuple[Json, Iterator[Any]] | None:
    """None if the manifest is not laid out as it was written. It may still mean the same."""
    head, rest = bytearray(), lines(path)
    for line in rest:
        if line == b" " + OUTCOMES_START.encode() or len(head) > MAX_BYTES:
            break
        head += line
    first = next(rest, b"")
    if not first.startswith(b'  {"row"'):
        return None
    return parse_document(bytes(head).rstrip().removesuffix(b",") + b"}"), _outcomes(first, rest)


def _outcomes(line: bytes, rest: Iterator[bytes]) -> Iterator[Any]:
    while line.endswith(b",\n"):
        yield parse_document(line[:-2])
        line = next(rest, b"")
    yield parse_document(line)
    if b"".join(islice(rest, 10)).split() != [b"]", b"}"] or next(rest, None):
        raise ProofMalformed("it does not end with its list of outcomes")


def _validated(head: Any) -> Json:
    if not isinstance(head, dict) or head.get("format") != FORMAT:
        raise ProofMalformed("it is not the manifest of a Surefoot record")
    if type(head.get("version")) is not int or head["version"] < 1:
        raise ProofMalformed("its version must be a whole number from 1")
    if head["version"] > VERSION:
        raise ProofMalformed(f"it is of a later version than format {VERSION}, which this release reads: upgrade")
    head = upgraded(head)
    if (schema := _HEADS.get(str(head.get("kind")))) is None:
        raise ProofMalformed("it is of a kind of record that this release does not know: upgrade")
    try:
        schema.model_validate(head)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        raise ProofMalformed(f"{'.'.join(str(part)[:80] for part in first['loc'])}: {first['msg']}") from None
    return head
