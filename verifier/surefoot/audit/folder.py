"""Writes an audit's folder row by row, so that an interrupted audit can go on where it stopped."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, BinaryIO

from surefoot.audit import manifest
from surefoot.audit.item import Json
from surefoot.audit.manifest import CERTIFICATES, MANIFEST, REPORT, RESULTS, SHEET, UNFINISHED, json_line
from surefoot.audit.record import Record
from surefoot.audit.scratch import Scratch
from surefoot.audit.sheet import sheet_header, sheet_line
from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath
from surefoot.errors import InputError
from surefoot.explain.filing import Stems

if TYPE_CHECKING:
    from surefoot.audit.rows import AuditSettings, Finding, PackedFinding

_PACKAGES = ("surefoot", "onnx", "onnxruntime", "numpy")


def write_folder(
    out: FilePath, classifier: Classifier, settings: AuditSettings, inputs: Json, findings: Iterable[Finding]
) -> Json:
    """Write all the findings of an audit to a new folder, and give their summary."""
    with open_folder(Path(out), terms_of(classifier, settings, inputs)) as folder:
        for finding in findings:
            folder.add(finding.packed())
        return folder.finish()


def terms_of(classifier: Classifier, settings: AuditSettings, inputs: Json) -> Json:
    """All that makes an audit the one that it is."""
    file = classifier.file
    return {
        "format": manifest.FORMAT,
        "version": manifest.VERSION,
        "model": {"name": file.name, "sha256": file.sha256, "external": dict(file.external)},
        "inputs": inputs,
        **settings.to_dict(),
        "threshold": classifier.features.threshold,
        "features": classifier.definitions,
    }


def refuse_other_audit(out: Path, terms: Json, found: object) -> None:
    """Raise unless `found` has the same terms. Files may have been renamed."""
    if not isinstance(found, dict) or found.get("format") != manifest.FORMAT:
        raise _occupied(out, "is not empty")
    for key, value in _identity(terms).items():
        if _identity(found).get(key) != value:
            raise _occupied(out, f"holds another audit, which differs in its {key}")


def _identity(terms: Json) -> Json:
    inputs = terms.get("inputs")
    files = {"model": terms.get("model"), **(inputs if isinstance(inputs, dict) else {})}
    hashes = {
        role: isinstance(file := files.get(role), dict) and file | {"name": None}
        for role in ("model", "explanations", "originals", "scaler")
    }
    return {"trust_units": False} | {key: value for key, value in terms.items() if key != "inputs"} | hashes


def _occupied(out: Path, fault: str) -> InputError:
    return InputError(f"{out} {fault}. Nothing in it was changed. Give a new or empty folder, or remove it.", "out")


@contextmanager
def open_folder(out: Path, terms: Json) -> Iterator[Folder]:
    """A new or empty folder, or one in which this same audit was interrupted."""
    if out.exists() and not out.is_dir():
        raise _occupied(out, "is a file")
    out.mkdir(parents=True, exist_ok=True)
    with _locked(out), ExitStack() as stack:
        if {path.name for path in out.iterdir()} - {_draft(out / UNFINISHED).name}:
            refuse_other_audit(out, terms, _parsed(out / UNFINISHED))
        else:
            _write(out / UNFINISHED, [json_line(terms).encode()])
        (out / CERTIFICATES).mkdir(exist_ok=True)
        uses, outcomes = (stack.enter_context(closing(Scratch())) for _ in range(2))
        results, sheet = stack.enter_context((out / RESULTS).open("a+b")), stack.enter_context(TemporaryFile())
        yield Folder(out, terms, Stems(uses), results, sheet, outcomes)


class Folder:
    """A row counts as done once its line is whole, and its certificates are written before that. `done` counts them.

    Rows are tallied as they come, while any workers are still busy. `sheet` and `outcomes` wait for `finish`.
    """

    def __init__(
        self, path: Path, terms: Json, stems: Stems, results: BinaryIO, sheet: BinaryIO, outcomes: Scratch
    ) -> None:
        self._path, self._stems = path, stems
        self._results, self._sheet, self._outcomes = results, sheet, outcomes
        self._record, self.done = Record(dict(terms)), 0
        sheet.write(sheet_header())
        results.truncate(self._whole_rows())

    def add(self, finding: PackedFinding) -> None:
        names = manifest.certificate_names(self._stems, finding.result["id"])
        written = {part: name for part, name in names.items() if part in finding.certificates}
        for part, name in written.items():
            (self._path / name).write_bytes(finding.certificates[part])
        line = json_line(finding.result | {"certificates": written})
        self._results.write(line.encode())
        self._results.flush()
        self._tally(json.loads(line))

    def finish(self) -> Json:
        """Write the files that speak of all rows, and give the summary."""
        os.fsync(self._results.fileno())
        versions = {name: version(name) for name in _PACKAGES} | {"python": sys.version.split()[0]}
        self._record.head |= {"created": datetime.now(UTC).isoformat(timespec="seconds"), "versions": versions}
        results, summary = manifest.sha256_of(self._path / RESULTS), self._record.summary()
        self._sheet.seek(0)
        _write(self._path / SHEET, self._sheet)
        _write(self._path / REPORT, [self._record.report(results)])
        files = {RESULTS: results} | {name: manifest.sha256_of(self._path / name) for name in (SHEET, REPORT)}
        whole = self._record.head | {"files": files, "summary": summary}
        _write(self._path / MANIFEST, map(str.encode, manifest.manifest_text(whole, self._outcomes.values())))
        (self._path / UNFINISHED).unlink()
        return summary

    def _tally(self, row: Json) -> None:
        """It takes the row as read from its line, which is all that `verify` will have."""
        outcome = self._outcomes[str(row["row"])] = manifest.outcome_entry(self._path, row)
        self._record.add(row, outcome)
        self._sheet.write(sheet_line(row))
        self.done += 1

    def _whole_rows(self) -> int:
        """Count the rows that an earlier run finished, and remove the certificates of any others. Gives their bytes."""
        size = 0
        self._results.seek(0)
        with closing(Scratch()) as kept:
            for line in self._results:
                if (row := self._whole_row(line)) is None:
                    break
                manifest.certificate_names(self._stems, row["id"])
                kept.update(dict.fromkeys(row["certificates"].values()))
                self._tally(row)
                size += len(line)
            for file in os.scandir(self._path / CERTIFICATES):
                if f"{CERTIFICATES}/{file.name}" not in kept:
                    os.unlink(file)
        return size

    def _whole_row(self, line: bytes) -> Json | None:
        try:
            row = json.loads(line)
            files = (self._path / name for name in row["certificates"].values())
            whole = row["row"] == self.done + 1 and all(file.read_bytes().endswith(b"}\n") for file in files)
        except (ValueError, LookupError, TypeError, AttributeError, FileNotFoundError):
            return None
        return row if whole and line.endswith(b"\n") else None


def _parsed(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    """Whole, or not at all."""
    try:
        with _draft(path).open("wb") as stream:
            stream.writelines(chunks)
            stream.flush()
            os.fsync(stream.fileno())
        _draft(path).replace(path)
    finally:
        _draft(path).unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep a second run out of the folder, where the system can. The lock goes with the process."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another audit is writing to {folder} right now.", "out") from None
        yield
    finally:
        os.close(descriptor)
