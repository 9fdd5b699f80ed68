"""The files of a record's folder. An earlier record is also an input, so their names stand below both."""

import hashlib
from pathlib import Path

RESULTS = "results.jsonl"
SHEET = "results.csv"
REPORT = "report.html"
MANIFEST = "manifest.json"
CERTIFICATES = "certificates"
UNFINISHED = "unfinished.json"


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
