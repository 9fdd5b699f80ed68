"""Writes a record's folder row by row, so that an interrupted run can go on where it stopped."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO, TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import CERTIFICATES, MANIFEST, RESULTS, UNFINISHED
from surefoot.inputs.scratch import Scratch
from surefoot.records import manifest
from surefoot.records.file_names import Stems
from surefoot.records.manifest import json_line
from surefoot.records.record import Record

Draw: TypeAlias = Callable[[Path, Json, Iterable[Json]], Mapping[str, Iterable[bytes]]]
"""From a folder, its manifest and its outcomes to the content of each view, by its file's name."""

_ROLES = ("model", "explanations", "originals", "scaler", "points", "like")
_PACKAGES = ("surefoot", "onnx", "onnxruntime", "numpy")


def refuse_other_record(out: Path, terms: Json, found: object) -> None:
    """Raise unless `found` has the same terms. Files may have been renamed."""
    if not isinstance(found, dict) or found.get("format") != manifest.FORMAT:
        raise _occupied(out, "is not empty")
    theirs = _identity(manifest.upgraded(found))
    for key, value in _identity(terms).items():
        if theirs.get(key) != value:
            raise _occupied(out, f"holds another {theirs.get('kind')}, which differs in its {key}")


def _identity(terms: Json) -> Json:
    inputs, others = terms.get("inputs"), terms.get("others")
    files = {"model": terms.get("model"), **(inputs if isinstance(inputs, dict) else {})}
    hashes: Json = {role: _unnamed(files.get(role)) for role in _ROLES}
    hashes["others"] = list(map(_unnamed, others)) if isinstance(others, list) else None
    earlier = {"version": manifest.VERSION} if terms.get("version") == 1 else {}
    return {key: value for key, value in terms.items() if key != "inputs"} | hashes | earlier


def _unnamed(file: object) -> Json | None:
    """A file that was read on a guess at its encoding may give other rows once that is named."""
    return file | {"name": None, "warning": "warning" in file} if isinstance(file, dict) else None


def _occupied(out: Path, fault: str) -> InputError:
    return InputError(f"{out} {fault}. Nothing in it was changed. Give a new or empty folder, or remove it.", "out")


@contextmanager
def open_folder(out: Path, record: Record, model: Classifier) -> Iterator[Folder]:
    """A new or empty folder, or one in which this same record was interrupted."""
    terms = record.head
    if out.exists() and not out.is_dir():
        raise _occupied(out, "is a file")
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        if {path.name for path in out.iterdir()} - {_draft(out / UNFINISHED).name}:
            refuse_other_record(out, terms, _parsed(out / UNFINISHED))
        else:
            write_whole(out / UNFINISHED, [json_line(terms).encode()])
        (out / CERTIFICATES).mkdir(exist_ok=True)
        with closing(Scratch()) as uses, closing(Scratch()) as outcomes, (out / RESULTS).open("a+b") as results:
            yield Folder(out, record, model, Stems(uses), results, outcomes)


class Folder:
    """A row counts as done once its line is whole, and its certificates are written before that. `done` counts them."""

    def __init__(
        self, path: Path, record: Record, model: Classifier, stems: Stems, results: BinaryIO, outcomes: Scratch
    ) -> None:
        self._path, self._record, self._model, self._stems = path, record, model, stems
        self._results, self._outcomes, self.done = results, outcomes, 0
        results.truncate(self._whole_rows())

    def add(self, row: Json, certificates: Mapping[str, bytes]) -> None:
        names = manifest.certificate_names(self._stems, row["id"], self._record.parts)
        written = {part: name for part, name in names.items() if part in certificates}
        for part, name in written.items():
            (self._path / name).write_bytes(certificates[part])
        line = json_line(row | {"certificates": written})
        self._results.write(line.encode())
        self._results.flush()
        self._tally(row | {"certificates": written})

    def finish(self, draw: Draw, drawn_by: str) -> Json:
        """Write the views and the manifest, and give the summary."""
        os.fsync(self._results.fileno())
        head: Json = self._record.head | {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {name: version(name) for name in _PACKAGES} | {"python": sys.version.split()[0]},
            "drawn_by": drawn_by,
            "files": {RESULTS: manifest.sha256_of(self._path / RESULTS)},
            "summary": self._record.summary(partial(manifest.read_results, self._path)),
        }
        for name, content in draw(self._path, head, self._outcomes.values()).items():
            write_whole(self._path / name, content)
            head["files"][name] = manifest.sha256_of(self._path / name)
        write_whole(self._path / MANIFEST, map(str.encode, manifest.manifest_text(head, self._outcomes.values())))
        (self._path / UNFINISHED).unlink()
        return head["summary"]

    def _tally(self, row: Json) -> None:
        self._outcomes[str(row["row"])] = manifest.outcome_entry(self._path, row)
        self.done += 1

    def _whole_rows(self) -> int:
        """Count the rows that an earlier run finished, and remove the certificates of any others. Gives their bytes."""
        size = 0
        self._results.seek(0)
        with closing(Scratch()) as kept:
            for line in self._results:
                if (row := self._whole_row(line)) is None:
                    break
                manifest.certificate_names(self._stems, row["id"], self._record.parts)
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
            whole = whole and self._record.refreshed(row, self._model) == row
        except (ValueError, LookupError, TypeError, AttributeError, FileNotFoundError):
            return None
        return row if whole and line.endswith(b"\n") else None


def _parsed(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def certificate_text(certificate: Json) -> bytes:
    return json.dumps(certificate, allow_nan=False, separators=(",", ":")).encode() + b"\n"


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def write_whole(path: Path, chunks: Iterable[bytes], sync: bool = True) -> None:
    """Whole, or not at all."""
    try:
        with _draft(path).open("wb") as stream:
            stream.writelines(chunks)
            if sync:
                stream.flush()
                os.fsync(stream.fileno())
        _draft(path).replace(path)
    finally:
        _draft(path).unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keep a second run out of the folder, where the system can. The lock goes with the process."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise InputError(f"Another run is writing to {folder} right now.", "out") from None
        yield
