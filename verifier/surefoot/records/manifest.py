"""The files of a record's folder, and the manifest that ties them together. docs/audits.md defines the format."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import CERTIFICATES, MANIFEST, REPORT, RESULTS, UNFINISHED, sha256_of
from surefoot.records.file_names import Stems

FORMAT = "surefoot-audit"
"""The same for every `kind` of record, so that an earlier release can tell that it is too old for one."""

VERSION = 2

OUTCOMES_START = '"outcomes": [\n'
"""The outcomes come last and stand one on a line, so that they can be written and read as a stream."""


def upgraded(head: Json) -> Json:
    """A manifest under the present format's keys. Format 1 knew only audits, and its `kind` was their explanations'."""
    if head.get("version") != 1 or head.get("kind") == "audit":
        return head
    return head | {"kind": "audit", "explanation_kind": head.get("kind"), "trust_units": False, "drawn_by": None}


def json_line(value: Any) -> str:
    return json.dumps(value, allow_nan=False) + "\n"


def read_results(folder: Path) -> Iterator[Json]:
    with (folder / RESULTS).open("rb") as stream:
        yield from map(json.loads, stream)


def certificate_names(stems: Stems, name: int | str, parts: Mapping[str, str]) -> dict[str, str]:
    """Where the next row, whose id is `name`, keeps each certificate that it has."""
    stem = stems.take(name)
    return {part: f"{CERTIFICATES}/{stems.take(stem + end) if end else stem}.json" for part, end in parts.items()}


def outcome_entry(folder: Path, row: Json) -> Json:
    """What the manifest lists for a row."""
    hashes = {name: sha256_of(folder / name) for name in row["certificates"].values()}
    return {"row": row["row"], "id": row["id"], "outcome": row["outcome"], "certificates": hashes}


def manifest_text(head: Json, outcomes: Iterable[Json]) -> Iterator[str]:
    yield json.dumps(head, indent=1, allow_nan=False).removesuffix("\n}") + ",\n " + OUTCOMES_START
    for place, outcome in enumerate(outcomes):
        yield (",\n  " if place else "  ") + json.dumps(outcome)
    yield "\n ]\n}\n"


def is_record(folder: Path) -> bool:
    """Whether the folder is a record's, or what is left of one."""
    if _starts_like_manifest(folder / MANIFEST) or _starts_like_manifest(folder / UNFINISHED):
        return True
    return (folder / CERTIFICATES).is_dir() and any((folder / name).exists() for name in (RESULTS, REPORT, MANIFEST))


def _starts_like_manifest(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return FORMAT.encode() in stream.read(200)
