"""What workers run for audits. Rows travel to and from the server in files of JSON Lines, and so never fill memory."""

import json
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

from surefoot.errors import InputError
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import REPORT, RESULTS, sha256_of
from surefoot.inputs.tables.frames import PARQUET
from surefoot.jobs.audit.row import Finding
from surefoot.jobs.audit.settings import AuditSettings
from surefoot.run.models import ModelFiles, load

BUNDLE = "bundle.zip"
ROW_START = re.compile(rb"[\r\n][,;]?[^\s,;\]}]")


def read_lines(path: Path) -> Iterator[Json]:
    with path.open() as stream:
        yield from map(json.loads, stream)


def write_lines(path: Path, documents: Iterable[Json]) -> None:
    with path.open("w") as stream:
        stream.writelines(json.dumps(document) + "\n" for document in documents)


def read_inputs(model: ModelFiles, files: Mapping[str, Path], options: Json, out: Path, most: int) -> tuple[Json, Json]:
    """Write the rows to `out`. Gives the settings in full, and the hashes of the files and the model."""
    from surefoot.inputs.explanations.read import read_explanations

    options = dict(options)
    encoding = options.pop("encoding", None)
    for field, path in files.items():
        if _lines_below_header(path) > most or _json_values(path, most + 1) > most:
            raise InputError(f"{path.name} has more than the limit of {most:,} rows. Split it.", field)
    classifier, settings = load(model), AuditSettings(**options)
    settings.check_against(classifier)
    reading: Json = {"kind": settings.kind, "by": settings.by, "trust_units": settings.trust_units, "max_rows": most}
    with read_explanations(classifier.aimed(settings.target_range), **files, **reading, encoding=encoding) as items:
        settings = settings.for_items(items)
        write_lines(out, (vars(item) for item in items))
        hashed = {"name": classifier.file.name, "sha256": classifier.file.sha256}
        return settings.to_dict(), items.inputs | {"model": hashed}


def refuse_changed_model(model: ModelFiles, inputs: Json) -> None:
    """An upgrade may put other files behind a bundled name, and one record must not mix two models' rows."""
    for role, path in (("model", model.onnx), ("features", model.features)):
        if role in inputs and (not path or sha256_of(path) != inputs[role]["sha256"]):
            raise InputError("The model or its feature file has changed since this audit began. Send it again.")


def _lines_below_header(path: Path) -> int:
    """A quick count for text tables, where reading the rows would take long. Other formats count 0."""
    content = path.read_bytes().replace(b"\0", b"")
    return 0 if zipfile.is_zipfile(path) or content.startswith(PARQUET) else sum(1 for _ in ROW_START.finditer(content))


def _json_values(path: Path, enough: int) -> int:
    """The same for a JSON list. The reader proper speaks of any fault in the file."""
    from surefoot.inputs.tables.source import read_json

    with suppress(InputError):
        return sum(1 for _ in islice(read_json(path), enough))
    return 0


def write_outputs(model: ModelFiles, settings: Json, inputs: Json, findings: Path) -> tuple[Json, dict[str, Path]]:
    """Write the record beside `findings`. Gives the summary, and the files to keep."""
    from surefoot.auditing import write_folder

    record, bundle = Path(mkdtemp(dir=findings.parent)), findings.with_name(BUNDLE)
    rows = (Finding.of(**stored) for stored in read_lines(findings))
    files = {role: file for role, file in inputs.items() if role != "model"}  # The manifest names the model apart.
    summary = write_folder(record, load(model), AuditSettings(**settings), files, rows)
    shutil.make_archive(str(bundle.with_suffix("")), "zip", record)
    return summary, {RESULTS: record / RESULTS, REPORT: record / REPORT, BUNDLE: bundle}
